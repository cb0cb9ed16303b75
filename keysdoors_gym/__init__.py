"""KeysDoors: find which of N keys opens which of N doors.

Importing this package registers `KeysDoors-3-v0` to `KeysDoors-10-v0`.
"""

import gymnasium as gym

from keysdoors_gym.behaviours import make_behaviour
from keysdoors_gym.view import egocentric_view

__all__ = ["egocentric_view", "make_behaviour"]

for _size in range(3, 11):
    gym.register(
        f"KeysDoors-{_size}-v0",
        entry_point="keysdoors_gym.env:make_env",
        vector_entry_point="keysdoors_gym.vector:KeysDoorsVectorEnv",
        kwargs={"size": _size},
    )
