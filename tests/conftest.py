import os
import re
import sys

# Before anything loads pygame or a BLAS: no screen, and one thread for each test worker.
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# SDL would catch SIGTERM, and a vector env forked after a window test could then never be ended.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")

import pytest
from hypothesis import settings

import keysdoors_gym  # noqa: F401
import monitored_mdp  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

USES_MINARI = re.compile(
    r"minari|\[demonstrations\.|minigrid_guide|a_dataset_from_elsewhere|a_dicts_keys"
    r"|from_demonstrations_to_a_bonus",
    re.IGNORECASE,
)


LONGEST = ("test_install.py", "test_manual.py", "test_reference.py")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers end together."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_runtest_setup(item):
    if sys.version_info >= (3, 15) and USES_MINARI.search(item.name):
        pytest.importorskip("minari", reason="its h5py has no wheel for this Python")
