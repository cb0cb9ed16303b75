"""From demonstrations to a bonus. Torch is imported only when this runs."""

import copy
import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.observations import array_shape
from agents.core.plugin import name_of_function
from agents.smtw.architecture import ENCODERS, FEATURES, Architecture
from agents.smtw.bonus import SmtWBonus
from agents.smtw.demonstrations import Demonstrations
from agents.smtw.recipes import find_recipe


def train_bonus(
    demonstrations: Demonstrations,
    recipe: str = "default",
    *,
    encoder: Any = None,
    transform: Callable[[np.ndarray], np.ndarray] | None = None,
    validation: float = 0.1,
    test: Demonstrations | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Callable[[str, int, int], None] | None = None,
    **changes: Any,
) -> SmtWBonus:
    """Train a Show me the Way bonus. Its `model["training"]` holds the accuracies.

    Args:
        recipe: "default" or "paper". `changes` overrides its settings, such as `clone_epochs`.
        encoder: "flat", "dense", "conv", or a torch module from a batch of inputs to a batch of
            vectors. The default is flat for the paper's recipe, conv for untransformed pictures,
            and otherwise dense.
        transform: Maps an observation, as an array, to the network's input.
        validation: The share of instances held out.
        test: Further demonstrations, used only to measure accuracy at the end.
        device: "auto" takes a GPU where there is one.
        progress: Called with the stage, the epochs done and their total.
    """
    torch = checks.import_extra("torch", "deep")
    from agents.smtw.batches import Dataset, hold_out
    from agents.smtw.cascade import Cascade
    from agents.smtw.network import Network

    if not isinstance(demonstrations, Demonstrations):
        raise TypeError(
            f"expected Demonstrations, as Demonstrations.load returns, not {demonstrations!r}"
        )
    steps = find_recipe(recipe, changes)
    rng = np.random.default_rng(checks.whole("seed", seed))
    split = hold_out(demonstrations, checks.number("validation", validation, 0, 0.9), rng)
    together = demonstrations if test is None else demonstrations + test
    parts = dict(zip(("training", "validation"), split, strict=True))
    parts["test"] = list(range(len(demonstrations), len(together)))
    data = Dataset(together, transform)
    input_shape = tuple(data.frames.shape[1:])

    if encoder is None:
        is_picture = len(input_shape) == 3 and transform is None
        encoder = "flat" if recipe == "paper" else "conv" if is_picture else "dense"
    module = encoder if isinstance(encoder, torch.nn.Module) else None
    if module is None:
        checks.one_of("encoder", encoder, ENCODERS)
        features = math.prod(input_shape) if encoder == "flat" else FEATURES
    else:
        encoder, features = "custom", copy.deepcopy(module).eval()(data.frames[:1]).shape[-1]
    shape = Architecture(
        input_shape,
        demonstrations.n_actions,
        encoder,
        features,
        steps.memory,
        steps.hidden,
        steps.context,
        output_per_action=True,
    )

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        cascade = Cascade(
            data, parts, steps, _device(torch, device), rng, progress or (lambda *_: None)
        )
        network, figures = cascade.run(Network(shape, copy.deepcopy(module)), module)
    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        raise ValueError("training diverged; lower clone_rate or bonus_rate")
    record = {
        "recipe": recipe,
        "settings": asdict(steps),
        "seed": seed,
        "source": demonstrations.source,
    }
    model = {
        "architecture": asdict(network.architecture),
        "weights": weights,
        "observation_shape": array_shape(demonstrations.observation_space),
        "transform": None if transform is None else name_of_function(transform),
        "training": record
        | {"demonstrations": {name: len(part) for name, part in parts.items()}}
        | figures,
    }
    return SmtWBonus(model, transform=transform, encoder=copy.deepcopy(module))


def _device(torch: Any, name: str) -> Any:
    if name == "auto":
        name = (
            "cuda"
            if torch.cuda.is_available()
            else "mps"
            if torch.backends.mps.is_available()
            else "cpu"
        )
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device {name!r} cannot be used: {error}") from error
