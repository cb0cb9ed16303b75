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
    sine: bool = True  # whether the first layers of the dynamics and the teacher are sines
    horizon: int = 16  # of an imagined rollout, in repeated actions
    teacher_rollouts: int = 10  # batches, in each training
    explorer_rollouts: int = 3
    jitter: float = 0.4  # the noise on the teacher's imagined start states
    crossover: float = 0.2  # the share of their numbers that come from another state
