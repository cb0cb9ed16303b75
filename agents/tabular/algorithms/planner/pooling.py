"""Deciding which joint pairs share their data, and which are exceptions."""

import math

import numpy as np

from agents.tabular.algorithms.planner.factored import ENV, FactoredModel, pool_of, read_part
from agents.tabular.compiling.kernels import helper, large_helper
from agents.tabular.core import Core, monitor_pair
from agents.tabular.models.outcomes import COUNT, ENDED, add, clear, find, variety


@large_helper
def refit(core: Core, model: FactoredModel) -> None:
    """Pool all the data, test each pair against the rest of its pool, then pool what agrees."""
    _find_ending_monitor_pairs(core, model)
    if model.finds_exceptions:
        _pool(core, model, True)
        model.is_special[:] = False
        for pair in range(len(model.joint.total)):
            state, action = divmod(pair, len(core.scores))
            for part in range(_parts_to_pool(core, model, pair)):
                model.is_exception[pair, part] = disagrees = _disagrees(core, model, pair, part)
                model.is_special[pool_of(core, state, action, ENV)] |= disagrees
    _pool(core, model, False)


@large_helper
def _pool(core: Core, model: FactoredModel, for_the_test: bool) -> None:
    clear(model.pools)
    for pair in range(len(model.joint.total)):
        state, action = divmod(pair, len(core.scores))
        for part in range(_parts_to_pool(core, model, pair)):
            if for_the_test or not model.is_exception[pair, part]:
                for index in range(read_part(core, model, model.joint, pair, part, True)):
                    outcome, count = model.parts[part, index], model.part_counts[part, index]
                    count = _weight(model, pair, count) if for_the_test else count
                    add(model.pools, pool_of(core, state, action, part), outcome, count)


@helper
def _parts_to_pool(core: Core, model: FactoredModel, pair: int) -> int:
    state, action = divmod(pair, len(core.scores))
    return (
        2
        if model.joint.total[pair] and not model.ends_episode[monitor_pair(core, state, action)]
        else 0
    )


@helper
def _find_ending_monitor_pairs(core: Core, model: FactoredModel) -> None:
    """One that ended the episode on every try, with two or more env pairs, is the cause."""
    for of_monitor in np.ndindex(model.voters.shape):
        model.ends_episode[of_monitor] = model.voters[of_monitor] >= 2
    for pair in range(len(model.joint.total)):
        if variety(model.joint, pair) > (find(model.joint, pair, ENDED) > 0):
            state, action = divmod(pair, len(core.scores))
            model.ends_episode[monitor_pair(core, state, action)] = False


@helper
def _disagrees(core: Core, model: FactoredModel, pair: int, part: int) -> bool:
    """Is the pair's data far likelier alone than after its pool's, under a Dirichlet prior?"""
    state, action = divmod(pair, len(core.scores))
    pool = pool_of(core, state, action, part)
    kinds = variety(model.pools, pool)
    if kinds < 2:
        return False
    log_factor, own_total, concentration = 0.0, 0, model.constants.concentration
    for index in range(read_part(core, model, model.joint, pair, part, True)):
        own = _weight(model, pair, model.part_counts[part, index])
        rest = model.pools.entries[find(model.pools, pool, model.parts[part, index]), COUNT] - own
        log_factor += _log_rising(concentration, own) - _log_rising(concentration + rest, own)
        own_total += own
    prior, rest_total = kinds * concentration, model.pools.total[pool] - own_total
    log_factor += _log_rising(prior + rest_total, own_total) - _log_rising(prior, own_total)
    return log_factor > math.log(model.constants.evidence)


@helper
def _log_rising(start: float, count: int) -> float:
    return math.lgamma(start + count) - math.lgamma(start)


@helper
def _weight(model: FactoredModel, pair: int, count: int) -> int:
    return -(
        -count
        * min(model.joint.total[pair], int(model.constants.loudest))
        // model.joint.total[pair]
    )
