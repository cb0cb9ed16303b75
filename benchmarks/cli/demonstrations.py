"""The commands that make demonstrations and learn from them."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

demos = typer.Typer(
    help="Record, inspect, import and export demonstrations.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

File = Annotated[Path, Argument(help="A file of demonstrations.")]
Out = Annotated[Path, Option(help="The file to write.")]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
Seed = Annotated[int, Option(help="Fixes everything random.", min=0)]


def _require_free(out: Path, force: bool) -> None:
    if out.is_dir() or (out.exists() and not force):
        raise FileExistsError(
            f"{out} exists; choose another name, or pass --force to replace a file"
        )


@demos.command()
def record(
    env: Annotated[str, Argument(help="A KeysDoors id.")],
    out: Out,
    behaviour: Annotated[str, Option(help="`explore-gym list` names them.")] = "demonstrator",
    instances: Annotated[int, Option(help="How many instances.", min=1)] = 222,
    first_instance: Annotated[int, Option(min=0)] = 0,
    repeats: Annotated[int, Option(help="Demonstrations per instance.", min=1)] = 10,
    noise: Annotated[float, Option(help="The share of random actions in every second one.")] = 0.0,
    detours: Annotated[
        bool, Option("--detours", help="Stray as a learner does, and label the way back.")
    ] = False,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Record a scripted KeysDoors behaviour."""
    from benchmarks.demos.scripted import record_behaviour

    _require_free(out, force)
    numbers = range(first_instance, first_instance + instances)
    record_behaviour(env, behaviour, numbers, repeats, noise, seed, detours).save(out)
    show(out)


@demos.command()
def show(file: File) -> None:
    """Describe a file of demonstrations."""
    from agents import Demonstrations

    loaded = Demonstrations.load(file)
    print(f"{file}: {len(loaded):,} demonstrations, {loaded.steps:,} steps")
    print(f"  source: {loaded.source or 'not recorded'}\n  env: {loaded.env_id or 'not recorded'}")
    print(f"  observations: {loaded.observation_space}\n  actions: {loaded.n_actions}")


@demos.command()
def curve(
    agent: Annotated[
        list[str] | None, Option(help="A tabular agent; by default r-max and q-learning.")
    ] = None,
    seeds: Annotated[int, Option(help="Guides to train of each kind.", min=1)] = 3,
    instances: Annotated[int, Option(help="Unseen rooms to try each in.", min=1)] = 30,
) -> None:
    """Measure guides from few, many and bad demonstrations, in two search envs."""
    from benchmarks.demos import curve as measured
    from benchmarks.report.terminal import print_tables

    rooms = range(measured.FIRST_TEST_INSTANCE, measured.FIRST_TEST_INSTANCE + instances)
    for env_id in measured.ENVS:
        table = measured.curve(env_id, agent or measured.LEARNERS, range(seeds), rooms)
        print_tables(table.caption, [table])


@demos.command("import")
def import_dataset(
    dataset: Annotated[str, Argument(help="A local Minari dataset's id, or its folder.")],
    out: Out,
    episodes_each: Annotated[int, Option(help="Episodes that make one history.")] = 1,
    observation_key: Annotated[
        str | None, Option(help="The part of Dict observations to keep.")
    ] = None,
    force: Force = False,
) -> None:
    """Convert a Minari dataset."""
    from agents import from_minari

    _require_free(out, force)
    from_minari(dataset, episodes_each=episodes_each, observation_key=observation_key).save(out)
    show(out)


@demos.command()
def export(
    file: File, dataset: Annotated[str, Argument(help="Such as keysdoors/search-v0.")]
) -> None:
    """Create a local Minari dataset."""
    from agents import Demonstrations, to_minari

    to_minari(Demonstrations.load(file), dataset)
    print(f"Created the Minari dataset {dataset}.")


def play(
    env: Annotated[str, Argument(help="An env id, or a map file.")],
    record: Annotated[
        Path | None, Option(help="Add this sitting to a file, as one demonstration.")
    ] = None,
    window: Annotated[bool, Option("--window", help="Play in a window, not the terminal.")] = False,
    instance: Annotated[int | None, Option(help="The KeysDoors instance.")] = None,
    monitor: Annotated[str | None, Option(help="A monitor to put on the env.")] = None,
    episodes: Annotated[int, Option(help="Stop after this many.", min=1)] = 6,
    seed: Seed = 0,
) -> None:
    """Play at the keyboard."""
    from benchmarks.demos import keyboard

    keyboard.play(env, record, window, instance, monitor, episodes, seed)


def train_bonus(
    file: File,
    out: Out,
    recipe: Annotated[str, Option(help="default or paper.")] = "default",
    encoder: Annotated[str | None, Option(help="flat, dense or conv.")] = None,
    view: Annotated[
        str,
        Option(help="egocentric, none, or auto: egocentric for KeysDoors in the default recipe."),
    ] = "auto",
    validation: Annotated[
        float | None, Option(help="The share of instances held out; by default 0.1.")
    ] = None,
    test: Annotated[
        Path | None, Option(help="More demonstrations, only to measure accuracy on.")
    ] = None,
    clone_epochs: int | None = None,
    bonus_epochs: int | None = None,
    device: Annotated[str, Option(help="auto takes a GPU where there is one.")] = "auto",
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Train a Show me the Way bonus."""
    from rich.console import Console
    from rich.progress import Progress

    import agents
    from agents.core import checks
    from agents.io import storage
    from keysdoors_gym import egocentric_view

    _require_free(out, force)
    checks.one_of("view", view, ["auto", "egocentric", "none"])
    loaded = agents.Demonstrations.load(file)
    tested = None if test is None else agents.Demonstrations.load(test)
    if tested is not None:
        with storage.faults_of(str(test)):
            loaded.require_like(tested)
    has_view = (
        loaded.env_id.startswith("KeysDoors") and len(loaded.observation_space.shape or ()) == 3
    )
    is_centred = view == "egocentric" or (view == "auto" and has_view and recipe == "default")
    epochs: dict[str, Any] = {"clone_epochs": clone_epochs, "bonus_epochs": bonus_epochs}

    with Progress(console=Console(stderr=True)) as bar:
        tasks = {
            stage: bar.add_task(stage.capitalize(), total=None) for stage in ("clone", "bonus")
        }
        bonus = agents.train_bonus(
            loaded,
            recipe,
            encoder=encoder,
            transform=egocentric_view if is_centred else None,
            validation=validation,
            test=tested,
            seed=seed,
            device=device,
            progress=lambda stage, done, total: bar.update(
                tasks[stage], completed=done, total=total
            ),
            **{name: count for name, count in epochs.items() if count is not None},
        )
    bonus.save(out)
    print(f"method: {bonus.method}")
    for name, value in bonus.model["training"].items():
        if name.endswith("accuracy"):
            print(f"{name.replace('_', ' ')}: {value:.2%}")
    seconds = bonus.model["training"].get("cpu_seconds", 0)
    print(f"Saved {out}, after {seconds:.0f} s of processor time.")
