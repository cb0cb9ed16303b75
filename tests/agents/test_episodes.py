import numpy as np
import pytest

from agents.core.episodes import LONGEST, EpisodeLog


@pytest.mark.parametrize("together", [False, True])
def test_an_episode_ends_by_itself_or_by_length_and_one_that_is_abandoned_is_dropped(together):
    log, slots = EpisodeLog(0.5), np.arange(3)
    for step in range(LONGEST):
        first = np.array([False, False, step == 2]) | (step == 0)
        ended = np.array([False, step == 1, step == 4])
        for rows in [slots] if together else slots[:, None]:
            log.add(rows, np.ones(len(rows)), first[rows], ended[rows])
    assert [one[:3] for one in log.finished] == [(1, 1.5, 2), (2, 1.75, 3), (0, 2.0, LONGEST)]
