from itertools import pairwise, product

import gymnasium as gym
import pytest

import agents
from keysdoors_gym import make_behaviour
from keysdoors_gym.instance import make_instance
from keysdoors_gym.rules import OPEN, TAKE, WAIT, split
from tests.helpers import Tape

PAIRS = list(product(range(5), repeat=2))


def watch(name, instance=3, noise=0.0):
    env = Tape(gym.make("KeysDoors-5-v0", instance=instance, obs_type="state"))
    behaviour = make_behaviour(name, env)
    shown = agents.record_demonstration(env, behaviour, behaviour.episodes, seed=0, noise=noise)
    opened = [split(step[0], 5) for step in env.tape if step[1] == OPEN]
    return shown, [step[1] for step in env.tape], [(held - 1, column) for held, _, column in opened]


@pytest.mark.parametrize("instance", range(5))
@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("demonstrator", PAIRS),
        ("inverse-order", PAIRS[::-1]),
        ("waiting", PAIRS),
        ("unsafe", PAIRS),
    ],
)
def test_pairs_are_tried_in_order_and_the_right_one_five_more_times(name, order, instance):
    correct = make_instance(5, instance)[2:]
    shown, _, tried = watch(name, instance)
    assert tried == order[: order.index(correct) + 1] + [correct] * 5
    assert [episode.terminated for episode in shown.episodes] == [True] * 6


def test_the_demonstrator_moves_horizontally_first():
    actions = watch("demonstrator")[1]
    assert not any(a in (2, 3) and b in (0, 1) for a, b in pairwise(actions))


def test_each_behaviour_has_its_mark():
    plain = watch("demonstrator")[1]
    assert WAIT not in plain
    assert (
        [action for action in watch("waiting")[1] if action != WAIT] == plain != watch("waiting")[1]
    )
    assert watch("unsafe")[1].count(TAKE) > 2 * plain.count(TAKE)
    assert watch("standing-still")[1] == [WAIT] * 1000
    assert set(watch("random")[1]) == set(range(7))
    tried = watch("random-order")[2][:-5]
    assert len(set(tried)) == len(tried) and tried != sorted(tried)


def test_the_dummy_reaches_each_door_empty_handed():
    tried = watch("dummy", instance=1)[2]
    dropped, at_doors = tried[0:10:2], tried[1:10:2]
    assert [key for key, _ in dropped] == [0] * 5
    assert at_doors == [(-1, door) for door in range(5)]


def test_noise_is_labelled_with_what_the_demonstrator_would_do():
    first = watch("demonstrator", noise=0.3)[0].episodes[0]
    assert first.terminated and (first.actions != first.labels).any() and WAIT not in first.labels
