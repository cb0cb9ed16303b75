"""Keeping the episodes of explorers and teachers out of the files of SB3's `Monitor`.

A `Monitor` lies beneath us and has no hook for this, so its writer is muted while another acts.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from agents.core.copies import OwnsArrays
from agents.core.layers import layers

_MODULE = "stable_baselines3.common.monitor"


class MonitorFiles(OwnsArrays):
    """Of envs in this process; or in workers, where `send(env, value)` sets any attribute."""

    def __init__(
        self,
        n_envs: int,
        envs: Sequence[gym.Env] = (),
        send: Callable[[int, object], None] | None = None,
    ) -> None:
        each = ([vars(layer).get("results_writer") for layer in layers(env)] for env in envs)
        self._writers = [list(filter(None, writers)) for writers in each]
        self._send = send
        self.exist = send is not None or any(self._writers)
        self._is_writing = np.ones(n_envs, bool)

    def write_only(self, wanted: np.ndarray | bool) -> None:
        """Of the episodes that end from now on, write those of these envs."""
        for env in np.flatnonzero(self._is_writing != wanted).tolist():
            self._is_writing[env] = writes = not self._is_writing[env]
            if self._send is not None:
                self._send(env, _InWorker(writes))
            for writer in self._writers[env] if self._writers else ():
                if writes:
                    del writer.write_row
                else:
                    writer.write_row = _ignore


def _ignore(*_: object) -> None:
    pass


class _InWorker:
    """A worker cannot hand over its writer, which holds an open file. So this acts on arrival."""

    def __init__(self, writes: bool) -> None:
        self._writes = writes

    def __reduce__(self) -> tuple[Any, ...]:
        return _set_writing, (self._writes,)


def _set_writing(writes: bool) -> None:
    """A worker holds one env, so every writer in the process is that env's."""
    if (module := sys.modules.get(_MODULE)) is not None:
        writer = module.ResultsWriter
        writer.own_write_row = vars(writer).get("own_write_row", writer.write_row)
        writer.write_row = writer.own_write_row if writes else _ignore


def files_of_vector(env: gym.vector.VectorEnv) -> MonitorFiles:
    base: Any = env.unwrapped
    if not isinstance(base, gym.vector.AsyncVectorEnv):
        is_sync = isinstance(base, gym.vector.SyncVectorEnv)
        return MonitorFiles(env.num_envs, base.envs if is_sync else ())

    def send(index: int, value: object) -> None:
        base.set_attr("_monitor_message", [value if i == index else 0 for i in range(env.num_envs)])

    has_monitors = any(base.call("has_wrapper_attr", "results_writer"))
    return MonitorFiles(env.num_envs, send=send if has_monitors else None)
