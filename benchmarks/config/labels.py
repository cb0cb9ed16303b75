"""Picking envs and agents by label, where `*` matches anything."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from agents.core import checks


def matches(label: str, patterns: Sequence[Any] | None) -> bool:
    return patterns is None or any(label == p or fnmatchcase(label, str(p)) for p in patterns)


def require_matches(kind: str, patterns: Sequence[Any], labels: list[str]) -> None:
    for pattern in patterns:
        if not any(matches(label, [pattern]) for label in labels):
            checks.one_of(f"{kind} label", pattern, labels)
