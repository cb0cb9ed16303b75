import os

# Before anything loads pygame or a BLAS: no screen, and one thread for each test worker.
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from hypothesis import settings

import keysdoors_gym  # noqa: F401
import monitored_mdp  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
