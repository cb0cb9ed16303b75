"""A row loop gives the same numbers in Python as when it is compiled."""

import json

import numpy as np

from tests.helpers import python

PROGRAM = """
import json, sys, agents, gymnasium, monitored_mdp, numpy as np
from agents.core import loops
loops.MOST_IN_PYTHON = {}
envs = agents.VectorBonusWrapper(gymnasium.make_vec("FrozenLake-v1", 5), "count")
envs.reset(seed=0)
paid = [envs.step(row)[1].tolist() for row in np.random.default_rng(0).integers(4, size=(300, 5))]
envs.run_log.catch_up()
print(json.dumps(["numba" in sys.modules, paid, envs.run_log.episodes.tolist()]))
"""


def test_bonuses_and_episodes_do_not_depend_on_whether_the_loops_are_compiled():
    plain, compiled = (json.loads(python("-c", PROGRAM.format(most)).stdout) for most in (5, 0))
    assert (plain[0], compiled[0]) == (False, True)
    assert plain[1:] == compiled[1:] and np.ptp(plain[1]) > 0 and len(plain[2]) > 50
