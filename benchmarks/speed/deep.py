"""The speeds that are measured beside torch and Stable-Baselines3."""

import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import agents
from agents.sb3 import VecBonus
from agents.smtw.architecture import Architecture
from agents.smtw.inference import Inference
from benchmarks.demos.scripted import record_behaviour
from benchmarks.speed.measure import Row, compare
from keysdoors_gym import egocentric_view


def inference() -> Iterator[Row]:
    import torch

    from agents.smtw.network import Network

    torch.set_num_threads(1)
    model = agents.SmtWBonus.pretrained("keysdoors-5").model
    shape = Architecture(**model["architecture"])
    ours, network = Inference(shape, model["weights"]), Network(shape)
    network.load_state_dict({name: torch.tensor(value) for name, value in model["weights"].items()})
    cell = torch.nn.LSTMCell(network.lstm.input_size, shape.memory)
    cell.load_state_dict({n.removesuffix("_l0"): v for n, v in network.lstm.state_dict().items()})
    contexts = torch.eye(shape.n_actions + 1)[:, None] * (
        torch.arange(shape.n_actions + 1) < shape.n_actions
    )
    searches = [
        d.episodes[0]
        for d in record_behaviour("KeysDoors-5-v0", "demonstrator", range(10_000, 10_030), 1)
    ]
    steps = [
        list(zip(e.observations, [-1, *e.actions.tolist()[:-1]], strict=False)) for e in searches
    ]
    values: dict[str, list[np.ndarray]] = {}

    def without_torch() -> int:
        values["ours"] = []
        for search in steps:
            memory = ours.blank_memory()
            for picture, previous in search:
                value, memory = ours.step(egocentric_view(picture), previous, False, memory)
                values["ours"].append(value)
        return len(values["ours"])

    @torch.inference_mode()
    def with_torch() -> int:
        values["torch"] = []
        for search in steps:
            memory = None
            for picture, previous in search:
                features = network.encoder(torch.from_numpy(egocentric_view(picture))[None])
                memory = cell(torch.cat([features, contexts[previous]], dim=1), memory)
                values["torch"].append(network.output(network.hidden(memory[0]).relu())[0].numpy())
        return len(values["torch"])

    without_torch()
    rate, ratio = compare(without_torch, with_torch)
    gap = np.abs(np.array(values["ours"]) - np.array(values["torch"])).max()
    yield Row(
        "A step of SmtW, view included",
        f"{1e6 / rate:.1f} µs, within {gap:.0e} of torch",
        1 / ratio,
        "torch's LSTMCell path",
        "≤ 0.25",
    )


def bonus_overhead() -> Iterator[Row]:
    """Timed within one run of PPO, because two runs differ by more than the wrapper costs."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    def timed(venv: Any) -> list[float]:
        spent, step_wait = [0.0], venv.step_wait

        def stopwatch() -> Any:
            began = time.perf_counter()
            result = step_wait()
            spent[0] += time.perf_counter() - began
            return result

        venv.step_wait = stopwatch
        return spent

    for n_envs in (1, 4):
        inner = make_vec_env(lambda: gym.make("MonMDP/Empty-Button-v0"), n_envs, seed=0)
        outer = VecBonus(inner, agents.CountBonus())
        in_envs, in_all = timed(inner), timed(outer)
        model = PPO("MlpPolicy", outer, seed=0, device="cpu")
        began = time.perf_counter()
        model.learn(16_384)
        total, added = time.perf_counter() - began, in_all[0] - in_envs[0]
        what = f"VecBonus with counts, {n_envs} env{'s' * (n_envs > 1)}"
        yield Row(
            what,
            f"{1e6 * added / model.num_timesteps:.1f} µs a step",
            added / (total - added),
            "PPO's training time",
            "≤ 0.05",
        )


def training() -> Iterator[Row]:
    import torch

    torch.set_num_threads(1)
    shown = record_behaviour("KeysDoors-5-v0", "demonstrator", range(222), 10, noise=0.1)
    seconds = agents.train_bonus(shown, transform=egocentric_view, device="cpu").model["training"][
        "cpu_seconds"
    ]
    yield Row(
        "Training both networks on 2,000 demonstrations",
        f"{seconds:.0f} s",
        seconds / 120,
        "two minutes",
        "≈ 1",
    )
