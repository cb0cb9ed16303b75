"""MiniGrid's observations in a form that a small network can read, and made more quickly."""

from typing import Any

import gymnasium as gym
import numpy as np

_KINDS = (2, 4, 5, 8, 9)  # MiniGrid's codes for wall, door, key, goal and lava
_MOST_VIEWS = 20_000
_VIEWS: dict[tuple[Any, ...], np.ndarray] = {}


class MiniGridView(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """The agent's view as one 0/1 channel per kind of object, and one for shut doors."""

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        shape = env.observation_space["image"].shape  # type: ignore[index]
        self.observation_space = gym.spaces.Box(0, 1, (*shape[:2], len(_KINDS) + 1), np.uint8)
        base: Any = env.unwrapped
        if type(base).__module__.startswith("minigrid.envs."):  # another's may see by other rules
            base.gen_obs = _RememberedViews(base)

    def observation(self, observation: Any) -> np.ndarray:
        image = observation["image"]
        channels = image[..., :1] == _KINDS, image[..., 2:] > 0
        return np.concatenate(channels, axis=-1).view(np.uint8)


class _RememberedViews:
    """Working out a view is most of a step's cost, and depends only on the cells within it."""

    def __init__(self, base: Any) -> None:
        self._base = base

    def __call__(self) -> dict[str, Any]:
        base, grid = self._base, self._base.grid
        left, top, right, bottom = map(int, base.get_view_exts())
        columns = range(max(left, 0), min(right, grid.width))
        rows = range(max(top, 0), min(bottom, grid.height))
        cells = [grid.grid[y * grid.width + x] for y in rows for x in columns]
        key = (
            (columns.start - left, rows.start - top, len(columns), base.agent_view_size),
            (base.agent_dir, base.see_through_walls),
            *[cell and cell.encode() for cell in (base.carrying, *cells)],
        )
        if key not in _VIEWS:
            if len(_VIEWS) == _MOST_VIEWS:
                _VIEWS.clear()
            _VIEWS[key] = type(base).gen_obs(base)["image"]
        return {"image": _VIEWS[key].copy(), "direction": base.agent_dir, "mission": base.mission}
