import importlib
import re

import pytest

from tests.helpers import ROOT, python

MAY_IMPORT = {
    "keysdoors_gym": set(),
    "monitored_mdp": set(),
    "agents": set(),
    "benchmarks": {"agents", "keysdoors_gym", "monitored_mdp"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    source = "\n".join(path.read_text() for path in (ROOT / package).rglob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)", source, re.MULTILINE))
    assert imported & MAY_IMPORT.keys() <= MAY_IMPORT[package] | {package}


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("keysdoors_gym, monitored_mdp", {"torch", "matplotlib", "numba", "pygame"}),
        ("agents", {"torch", "stable_baselines3", "matplotlib"}),
        ("benchmarks.cli", {"gymnasium", "numpy", "agents"}),
    ],
)
def test_importing_stays_light(modules, unwanted):
    assert not unwanted & set(
        python("-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    )


@pytest.mark.parametrize("package", [*MAY_IMPORT, "agents.sb3", "agents.plots"])
def test_each_public_name_exists_and_is_in_the_manual(package):
    module = importlib.import_module(package)
    manual = "\n".join(
        path.read_text() for path in (ROOT / "docs").glob("*.md") if path.name != "reference.md"
    )
    for name in module.__all__:
        assert getattr(module, name).__doc__ and re.search(rf"\b{name}\b", manual), name
