"""What a label file's labels are labels of: the spaces, the task and the judge."""

import functools
import json
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from agents.core.env_spec import EnvSpec
from agents.core.layers import vector_attribute, vector_layers
from agents.io.plug_ins import name_of_function
from agents.io.spaces import space_as_tree

# Arguments of gym.make and gym.make_vec that change no step's reward.
_INCIDENTAL = {"render_mode", "max_episode_steps", "autoreset_mode"}
_INCIDENTAL |= {"num_envs", "vectorization_mode", "vector_kwargs", "wrappers"}


class Identity(NamedTuple):
    spaces: str
    task: str
    judge: str
    in_words: str  # the spaces

    @classmethod
    def of(cls, spec: EnvSpec, task: str, judge: str) -> "Identity":
        both = spec.observation_space, spec.action_space
        in_words = f"observations of {both[0]} and actions of {both[1]}"
        return cls(_as_text([space_as_tree(space) for space in both]), task, judge, in_words)

    def require(self, spaces: str, task: str, judge: str) -> None:
        if spaces != self.spaces:
            raise ValueError(
                f"its labels are for the spaces {spaces}, but this env has {self.spaces}"
            )
        for name, stored, own in (("task", task, self.task), ("judge", judge, self.judge)):
            if stored != own:
                raise ValueError(
                    f"its labels are of the {name} {stored!r}, but this one is {own!r}. Use "
                    f"another file; or if the two rate steps alike, pass {name}_name={stored!r}."
                )


def name_of_task(env: gym.Env | VectorEnv) -> str:
    """Its id with its arguments, or else its class."""
    spec, inner = env.unwrapped.spec, env.unwrapped
    if isinstance(env, VectorEnv):
        spec, inner = spec or vector_attribute(env, "spec"), vector_layers(env)[-1]
    if spec is None:
        return type(inner).__name__
    return _call(spec.id, {n: v for n, v in spec.kwargs.items() if n not in _INCIDENTAL})


def name_of_judge(judge: Callable[..., Any] | None) -> str:
    if judge is None:
        return "the env's reward"
    if isinstance(judge, functools.partial):
        return _call(name_of_judge(judge.func), dict(enumerate(judge.args)) | judge.keywords)
    if (name := name_of_function(judge)) == "<lambda>":  # all have that name, so their code counts
        code = judge.__code__
        parts = _as_text([code.co_code.hex(), code.co_consts, code.co_names])
        return f"lambda {zlib.crc32(parts.encode()):08x}"
    return name


def _call(name: str, arguments: dict[Any, Any]) -> str:
    each = sorted(f"{key}={_as_text(value)}" for key, value in arguments.items())
    return f"{name}({', '.join(each)})" if each else name


def _as_text(value: Any) -> str:
    """The same in every process: an array by its type and contents, and an object by its name."""

    def plain(part: Any) -> Any:
        if not isinstance(part, np.ndarray | np.generic):
            return name_of_function(part)
        if not part.ndim:
            return part.item()
        return f"{part.dtype}{list(part.shape)} {zlib.crc32(part.tobytes()):08x}"

    return json.dumps(value, default=plain, skipkeys=True)
