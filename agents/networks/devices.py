"""Where torch computes, and keeping our draws out of its global random streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


def find_device(name: Any) -> torch.device:
    """The device of that name, or for "auto" a GPU where there is one."""
    if name == "auto":
        name = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"device {name!r} cannot be used: {error}") from error


def is_available(name: str) -> bool:
    try:
        return bool(find_device(name))
    except ValueError:
        return False


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the processor's stream and the device's, and put both back afterwards."""
    is_cpu, seed = device.type == "cpu", seed % 2**63  # Gymnasium draws wider ones
    with torch.random.fork_rng([] if is_cpu else [device], device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if not is_cpu:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield
