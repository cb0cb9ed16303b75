"""The settings of `ModelExplorer`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    warm_up: int = 1_000  # steps before the first training
    train_every: int = 500  # steps, or a fiftieth of the steps so far if that is more
    memory: int = 200_000  # steps
    action_repeat: int = 0  # 0 finds it from the data
    members: int = 4  # of the ensemble
    model_updates: int = 60  # in each training
    restarts: bool = True  # whether the model is fitted afresh each time that the steps double
    balances: bool = True  # whether crowded states are sampled less
    sparsity: float = 3e-3  # the penalty on each input that the model uses
    sine: bool = True  # whether first layers are sines
    horizon: int = 16  # of an imagined rollout, in repeated actions
    teacher_rollouts: int = 10  # batches, in each training
    explorer_rollouts: int = 3
    jitter: float = 0.4  # the noise on the teacher's imagined start states
    crossover: float = 0.2  # the share of their numbers that come from another state
    x_eff: float = 0.25
    x_bn: float = 0.0
    x_nsw: float = 1.0
    x_gamma: float = 0.98
    x_egamma: float = 0.98
    x_hold: int = 1
    x_lr: float = 5e-3
    x_a: float = 1.0
    x_b: float = 0.5
    x_c: float = 0.0
