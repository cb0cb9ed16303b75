"""A person at the keyboard, as a policy."""

import sys
from pathlib import Path
from typing import Any

import gymnasium as gym
import typer
from rich.console import Console

import agents
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.indices import join
from agents.core.layers import attribute
from agents.io import storage
from benchmarks.build.environments import env_from_words

_KEY_OF_ACTION = {
    "left": "a",
    "right": "d",
    "up": "w",
    "down": "s",
    "take": "t",
    "open": "o",
    "wait": " ",
    "stay": " ",
}
_ARROWS = {
    "\x1b[D": "a",
    "\x1b[C": "d",
    "\x1b[A": "w",
    "\x1b[B": "s",
    "àK": "a",
    "àM": "d",
    "àH": "w",
    "àP": "s",
}
_QUIT = "q"


class Terminal:
    def show(self, frame: Any, status: str) -> None:
        Console().clear()
        print(f"{frame}\n{status}", flush=True)

    def key(self) -> str:
        try:
            key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
        except (KeyboardInterrupt, EOFError):
            return _QUIT
        return _ARROWS.get(key, key.lower()) or _QUIT


class Window:
    def __init__(self) -> None:
        self._pygame = checks.import_extra("pygame", "render")
        self._pygame.display.init()
        self._pygame.font.init()

    def show(self, frame: Any, status: str) -> None:
        pygame = self._pygame
        lines = [
            pygame.font.Font(None, 22).render(line, True, "black") for line in status.splitlines()
        ]
        size = max(frame.shape[1], 640), frame.shape[0] + 22 * len(lines) + 12
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
        screen.fill("white")
        screen.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        for number, line in enumerate(lines):
            screen.blit(line, (6, frame.shape[0] + 8 + 22 * number))
        pygame.display.flip()

    def key(self) -> str:
        pygame = self._pygame
        while (event := pygame.event.wait()).type not in (pygame.QUIT, pygame.KEYDOWN):
            pass
        name = _QUIT if event.type == pygame.QUIT else pygame.key.name(event.key)
        return str({**_KEY_OF_ACTION, "space": " ", "escape": _QUIT}.get(name, name))


class Player:
    """Digits pick any env action, and letters the named ones. `m` steps the monitor's action."""

    def __init__(self, env: gym.Env, screen: Terminal | Window) -> None:
        self._env, self._screen, self._spec = env, screen, EnvSpec.of(env)
        self._spec.require_discrete_actions("play")
        digits = {str(action): action for action in range(min(self._spec.factors.env_actions, 10))}
        names = attribute(env, "action_names") or ()
        self._keys = digits | {
            _KEY_OF_ACTION[name]: action
            for action, name in enumerate(names)
            if name in _KEY_OF_ACTION
        }
        hints = [
            f"{_KEY_OF_ACTION[n].replace(' ', 'space')} {n}" for n in names if n in _KEY_OF_ACTION
        ]
        self._help = ", ".join([*(hints or [f"0 to {len(digits) - 1} act"]), "q quit"])
        self._monitor_action, self._steps, self._last_reward = 0, 0, 0.0

    def __call__(self, observation: Any, info: dict[str, Any]) -> int | None:
        monitor_actions = self._spec.factors.monitor_actions
        while True:
            status = f"step {self._steps}, last env reward seen {self._last_reward:g}"
            if monitor_actions > 1:
                status += f", monitor action {self._monitor_action} (m changes it)"
            self._screen.show(self._env.render(), f"{status}\n{self._help}")
            if (key := self._screen.key()) == _QUIT:
                return None
            if key in self._keys:
                joint = join(self._keys[key], self._monitor_action, monitor_actions)
                return int(joint + self._spec.first_action)
            if key == "m":
                self._monitor_action = (self._monitor_action + 1) % monitor_actions

    def observe(self, action: int, reward: float) -> None:
        self._steps, self._last_reward = self._steps + 1, reward


def play(
    name: str,
    record: Path | None,
    window: bool,
    instance: int | None,
    monitor: str | None,
    episodes: int,
    seed: int,
) -> None:
    arguments = {} if instance is None else {"instance": instance}
    mode = "rgb_array" if window else "ansi"
    if mode not in env_from_words(name, monitor, **arguments).metadata["render_modes"]:
        raise ValueError(
            f"{name} cannot render as {mode}; try {'without' if window else 'with'} --window"
        )
    env = env_from_words(name, monitor, render_mode=mode, **arguments)
    player, n_actions = Player(env, Window() if window else Terminal()), EnvSpec.of(env).n_actions

    # The file is checked first, so that nobody plays for nothing.
    earlier = agents.Demonstrations.load(record) if record is not None and record.exists() else None
    if earlier and (earlier.observation_space, earlier.n_actions) != (
        env.observation_space,
        n_actions,
    ):
        raise storage.FileFormatError(
            f"{record}: it holds demonstrations of another env than {name}"
        )
    played = agents.record_demonstration(env, player, episodes, seed=seed + len(earlier or ()))
    print(f"Played {played.steps} steps in {len(played.episodes)} episodes.")
    if record is not None and played.steps:
        new = agents.Demonstrations(
            env.observation_space, n_actions, [played], name, "keyboard input"
        )
        (earlier + new if earlier else new).save(record)
        print(f"Saved to {record}.")
