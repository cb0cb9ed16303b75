"""What PPO costs with a world model on the sparse cartpole, beside default SAC."""

import time
from collections.abc import Iterator

import torch
from stable_baselines3 import PPO, SAC

from agents.sb3 import with_explorer
from benchmarks.build.env_pool import PoolOfOne
from benchmarks.speed.apart import afresh
from benchmarks.speed.measure import Row

_STEPS = 50_000


def _processor_seconds(explores: int) -> str:
    torch.set_num_threads(1)
    env = PoolOfOne({"id": "CartpoleSwingupSparse-v1", "flatten": True}, 0)
    began = time.process_time()
    algorithm = with_explorer(PPO) if explores else SAC
    algorithm("MlpPolicy", env, seed=0, device="cpu").learn(_STEPS)
    return str(time.process_time() - began)


def beside_sac() -> Iterator[Row]:
    (own, _, own_peak), (sac, _, sac_peak) = (afresh(_processor_seconds, one) for one in (1, 0))
    what, seconds = f"{_STEPS:,} steps of with_explorer(PPO)", float(own)
    yield Row(what, f"{seconds:.0f} s", seconds / float(sac), "default SAC's time", "≤ 0.2")
    yield Row("Its memory", f"{own_peak:,.0f} MiB", own_peak / sac_peak, "SAC's", "< 1,024 MiB")
