"""What is still worth a visit, in two tiers: discoveries, then checks of what is known."""

from agents.core.compiled import helper, large_helper
from agents.core.indices import env_part, join
from agents.tabular.algorithms.planner.factored import ENV, FactoredModel, pool_of
from agents.tabular.core import Core, env_pair, monitor_pair
from agents.tabular.models.outcomes import find, variety

DISCOVERY, CHECK = 0, 1
_NOISY_FACTOR = 6  # times the quota, where chance has been seen
_MOST_SIGHTINGS = 40  # times the quota, for a noisy reward that could change the policy
_RAREST_SIGHTING = 0.05  # the least visibility that one round of checks should reveal


@helper
def quota(steps: int) -> int:
    """The tries that each env pair is due. It grows without bound, but ever more slowly."""
    return int(steps**0.25) + 1


@large_helper
def novelty(
    core: Core, model: FactoredModel, state: int, action: int, tier: int, due: int
) -> float:
    """From 0 to 1."""
    of_env, of_monitor = env_pair(core, state, action), monitor_pair(core, state, action)
    visits, monitor_visits = core.visits[state, action], model.monitor_visits[of_monitor]
    env_visits = model.env_visits[of_env] if model.shares else visits
    if model.ends_episode[of_monitor]:
        return 0.01 if tier == CHECK and monitor_visits < due else 0.0
    visibility = model.visibility[of_monitor] if monitor_visits else 1.0
    sightings = core.rewards_seen[of_env]
    # Every try that should have shown the reward, and did not, takes away some hope.
    misses = (
        _chances_to_see(core, model, state, action) if sightings == 0 and visibility > 0 else 0.0
    )

    if tier == DISCOVERY:
        value = 0.0
        if sightings == 0 and misses < 2:
            value += 0.7 * visibility / (1 + misses) ** 2
        if env_visits == 0:
            value += 0.05
        if monitor_visits == 0:
            value += 0.1
        # What is special in one monitor state, like a button, is likely so in the others.
        if visits == 0 and model.is_special[pool_of(core, state, action, ENV)]:
            value += 0.15
        return value

    doubt = 1.0 if _may_hide_outcomes(core, model, state, action) else model.noisy_share[of_env[1]]
    env_due = int(due * (1 + (_NOISY_FACTOR - 1) * doubt))
    value = 0.0
    if env_visits < env_due:
        value += 0.3 * (1 - env_visits / env_due)
    wanted = max(env_due // 3 + 1, min(model.sightings_wanted[of_env], _MOST_SIGHTINGS * due))
    if sightings < wanted and visits * visibility < 6 * wanted and misses < 4 + due / 2:
        value += 0.4 * visibility
    if visits <= due // 16:
        value += 0.2
    if visibility == 0 and monitor_visits * _RAREST_SIGHTING < due:
        value += 0.1
    return value


@helper
def _chances_to_see(core: Core, model: FactoredModel, state: int, action: int) -> float:
    """How often the env pair's reward should have been seen so far."""
    env_state, env_action = env_pair(core, state, action)
    expected = 0.0
    for monitor_state in range(
        core.monitor_states if model.env_visits[env_state, env_action] else 0
    ):
        visits = core.visits[join(env_state, monitor_state, core.monitor_states)]
        for monitor_action in range(core.monitor_actions):
            tries = visits[join(env_action, monitor_action, core.monitor_actions)]
            expected += tries * model.visibility[monitor_state, monitor_action]
    return expected


@helper
def _may_hide_outcomes(core: Core, model: FactoredModel, state: int, action: int) -> bool:
    """This env pair has shown chance; or has gone nowhere, in a state with a pair that has."""
    own, first = pool_of(core, state, action, ENV), pool_of(core, state, 0, ENV)
    if variety(model.pools, own) > 1:
        return True
    if find(model.pools, own, 1 + env_part(state, core.monitor_states)):
        for pool in range(first, first + core.reward_mean.shape[1]):
            if variety(model.pools, pool) > 1:
                return True
    return False
