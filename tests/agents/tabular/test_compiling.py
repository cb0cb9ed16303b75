import os

from tests.helpers import python

LEARN = """
import agents, gymnasium
env = gymnasium.make("monitored_mdp:MonMDP/Loop-Ask-v0")
print(agents.make_agent("optimism", env).learn(99).q_values.sum().round(3))
"""


def test_a_users_own_numba_code_and_no_compiling_at_all_both_work():
    own = "import numba; print(numba.njit(eval('lambda x: x + 1', {}))(1))"
    learned, answer = python("-c", LEARN + own).stdout.split()
    assert answer == "2"
    assert (
        python("-c", LEARN, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}).stdout.strip() == learned
    )


def test_a_cache_that_is_full_or_cut_short_costs_only_compiling(tmp_path):
    program = """
import numpy as np
from agents.tabular.compiling.kernels import call
from agents.analysis import recorder
call(recorder.record, tally := recorder.new_tally(), 0, 0, 2.5, True, False, False)
print(tally.totals["reward"][0])
"""
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert python("-c", full + program, env=environment).stdout == "2.5\n"
    python("-c", program, env=environment)
    for file in (files := list(tmp_path.rglob("*.nbc"))):
        os.truncate(file, file.stat().st_size // 2)
    assert files and python("-c", program, env=environment).stdout == "2.5\n"
