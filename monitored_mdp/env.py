"""A world behind a monitor, stepped from their joint tables."""

import inspect
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from monitored_mdp import checks, rendering
from monitored_mdp.families import FAMILIES, maker_of
from monitored_mdp.feedback import ENDED_BY_MONITOR, feedback, hidden_value, no_feedback
from monitored_mdp.maps import read_map
from monitored_mdp.monitor import Monitor
from monitored_mdp.monitors import MONITORS, ButtonMonitor
from monitored_mdp.tables import Row, Tables, check_size, draw
from monitored_mdp.window import Window
from monitored_mdp.worlds import WORLDS, World


class MonitoredEnv(gym.Env):
    """A gridworld, or RiverSwim, whose rewards pass through a monitor.

    Observation: `env_state * monitor_states + monitor_state`.
    Action: `env_action * monitor_actions + monitor_action`. Grid actions are left, down, right,
    up and stay.
    Reward: the monitor's, plus the env's when seen. `info` holds the parts.
    Episode end: staying on a coin, an empty battery, or the time limit that `gym.make` adds.

    Args:
        world: The name of a built-in world, or the rows of a map.
        monitor: The name of a built-in monitor, or a subclass of `Monitor`.
        reward_noise_std: Gaussian noise on the env's reward.
        random_action_prob: The chance that the env's action is replaced by a uniform one.
        unobserved: "nan" makes the reward NaN on hidden steps.
        monitor_arguments: For the monitor, such as `cost`; or for a classic world, such as `size`.
    """

    metadata = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 6}
    steps_by_tables = True
    success_rule = "rewarded-ending"

    def __init__(
        self,
        world: str | list[str] = "Empty",
        monitor: str | type[Monitor] = "Full",
        *,
        reward_noise_std: float = 0.0,
        random_action_prob: float = 0.0,
        unobserved: str = "zero",
        render_mode: str | None = None,
        **monitor_arguments: Any,
    ) -> None:
        checks.one_of("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.render_mode = render_mode
        self.hidden_value = hidden_value(unobserved)
        of_world: dict[str, Any] = {}
        if isinstance(world, str) and world in FAMILIES:
            names = inspect.signature(maker_of(world)).parameters
            of_world = {
                name: monitor_arguments.pop(name) for name in names if name in monitor_arguments
            }
        self.world = find_world(world, **of_world)
        self.action_names, self.horizon = self.world.action_names, self.world.horizon
        self.grid_rows = self.world.rows
        bare = _BareWorld(
            self.world,
            checks.number("random_action_prob", random_action_prob, 0, 1),
            checks.number("reward_noise_std", reward_noise_std, 0),
        )
        self.monitor = _attach(monitor, bare, monitor_arguments)
        self.factors = self.monitor.factors
        self.observation_space = self.monitor.observation_space
        self.action_space = self.monitor.action_space
        is_built_in = isinstance(world, str) and isinstance(monitor, str)
        is_built_in &= not any(map(callable, monitor_arguments.values()))
        recipe = repr(
            (world, of_world, monitor, bare.noise, monitor_arguments, self.monitor.blind_states)
        )
        self.tables = _shared_tables(recipe, self.monitor) if is_built_in else _tables(self.monitor)

        self._starts: list[int] = np.flatnonzero(self.tables.start).tolist()
        self._start_chances: list[float] = self.tables.start[self._starts].tolist()
        # Python lists step several times faster than arrays; they are made on first use.
        self._rows: dict[int, tuple[list[float], list[Row]]] = {}
        self.state: int | None = None
        self._last_seen: bool | None = None
        self._window = Window(self._picture, self.metadata["render_fps"])
        self.may_end_episodes = bool(self.tables.ended_by_monitor.any())
        self._reports_states = False

    def report_states(self) -> None:
        """Put the state in each `info` from now on, for a plug-in outside any wrapper."""
        self._reports_states = True

    def _more_info(self, ended_by_monitor: bool) -> dict[str, Any]:
        ending = {ENDED_BY_MONITOR: ended_by_monitor} if self.may_end_episodes else {}
        return ending | {"state": self.state} if self._reports_states else ending

    def place(self, state: int, last_seen: bool | None = None) -> None:
        """Put the env in a joint state."""
        self.state = checks.whole("the state", state, 0, len(self.tables.start) - 1)
        self._last_seen = last_seen

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        state = self._starts[draw(self._start_chances, self.np_random)]
        self.place(state)
        if self.render_mode == "human":
            self.render()
        return state, no_feedback() | self._more_info(False)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        tables = self.tables
        action = checks.whole("the action", action, 0, tables.n_actions - 1)
        pair = self.state * tables.n_actions + action
        if pair not in self._rows:
            rows = tables.rows(self.state, action)
            self._rows[pair] = [row.probability for row in rows], rows
        chances, rows = self._rows[pair]
        drawn = draw(chances, self.np_random)
        _, state, env_reward, terminated, cost, observed = rows[drawn]
        if tables.reward_noise_std:
            env_reward += tables.reward_noise_std * self.np_random.standard_normal()

        self.state, self._last_seen = state, observed
        if self.render_mode == "human":
            self.render()
        reward = cost + (env_reward if observed else self.hidden_value)
        info = feedback(env_reward, cost, env_reward if observed else None)
        if self.may_end_episodes or self._reports_states:
            row = tables.offsets[pair] + drawn if terminated else None
            info |= self._more_info(row is not None and bool(tables.ended_by_monitor[row]))
        return state, reward, terminated, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.state is None:
            raise gym.error.ResetNeeded("call reset() before render()")
        if self.render_mode == "ansi":
            return rendering.as_text(self._scene())
        return self._window.show() if self.render_mode == "human" else self._picture()

    def _scene(self) -> rendering.Scene:
        return rendering.Scene(self.world, self.monitor, self.state or 0, self._last_seen)

    def _picture(self) -> np.ndarray:
        return rendering.as_picture(self._scene())

    def close(self) -> None:
        self._window.close()


class _BareWorld(gym.Env):
    """A world's spaces and tables, for a monitor to multiply."""

    def __init__(self, world: World, random_action_prob: float, reward_noise_std: float) -> None:
        self.world, self.noise = world, (random_action_prob, reward_noise_std)
        self.observation_space = spaces.Discrete(len(world.rows) * len(world.rows[0]))
        self.action_space = spaces.Discrete(len(world.action_names))

    @property
    def tables(self) -> Tables:
        return self.world.tables(*self.noise)


def find_world(world: str | list[str], **arguments: Any) -> World:
    if isinstance(world, str):
        checks.one_of("world", world, [*WORLDS, *FAMILIES])
        return WORLDS[world] if world in WORLDS else maker_of(world)(**arguments)
    return World(read_map("\n".join(world) + "\n"))


def _attach(monitor: str | type[Monitor], bare: _BareWorld, arguments: dict[str, Any]) -> Monitor:
    kind = checks.look_up("monitor", monitor, MONITORS) if isinstance(monitor, str) else monitor
    if not (isinstance(kind, type) and issubclass(kind, Monitor)):
        raise TypeError(f"monitor must be a name or a subclass of Monitor, not {monitor!r}")
    accepted = {
        parameter.name
        for owner in (*kind.__mro__, MonitoredEnv)
        if owner is MonitoredEnv or issubclass(owner, Monitor)
        for parameter in list(inspect.signature(owner.__init__).parameters.values())[2:]
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    for name in arguments:
        checks.one_of("argument", name, sorted(accepted))
    if issubclass(kind, ButtonMonitor):
        arguments = bare.world.button_arguments | arguments
    return kind(bare, **arguments)


def _tables(monitor: Monitor) -> Tables:
    env_states, monitor_states, env_actions, monitor_actions = monitor.factors
    assert env_states is not None and env_actions is not None
    check_size(env_states * monitor_states, env_actions * monitor_actions)
    tables = monitor.tables
    assert tables is not None
    return tables


@lru_cache(maxsize=64)
def _slot(recipe: str) -> list[Tables]:
    return []


def _shared_tables(recipe: str, monitor: Monitor) -> Tables:
    """Sweeps make one env thousands of times, and its tables cost more than a short run."""
    slot = _slot(recipe)
    if not slot:
        slot.append(_tables(monitor))
    return slot[0]
