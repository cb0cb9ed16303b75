"""Every number that shapes the planner. Each is a setting, and `ablation` varies each."""

from typing import NamedTuple


class Constants(NamedTuple):
    curiosity: float = 30.0  # ln t times this is how often a better way, once found, would pay
    hope: float = 0.28  # ln t times this is how many standard errors a pair might gain
    caution: float = 2.0  # standard errors off each noisy reward that could be earned in a loop
    patience: float = 10.0  # √t times this is the most steps spent on one goal that never comes
    haste: float = 0.02  # the share of a discovery's worth that each step on the way loses
    replan_growth: float = 0.05  # of the steps, between plans
    links_per_step: float = (
        32.0  # a plan takes time in proportion to its model, so a large one waits
    )
    concentration: float = 0.1  # of the Dirichlet prior in the test for exceptions
    evidence: float = 20.0  # the Bayes factor at which a pair leaves its pool
    loudest: float = 30.0  # the most visits that one pair counts for in that test
