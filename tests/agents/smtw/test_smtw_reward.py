"""With no scale, Show me the Way pays what a learner with no memory can learn from."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

import agents
import keysdoors_gym
from keysdoors_gym import rules
from keysdoors_gym.instance import make_instance
from tests.agents.explore.test_guides import wins_everywhere
from tests.helpers import play, random_actions


def task(instance=103, size=5):
    return gym.make(f"KeysDoors-{size}-v0", instance=instance)


def knowing(env):
    """A script that goes straight to the right pair."""
    script = keysdoors_gym.make_behaviour("demonstrator", env)
    script._pairs = [make_instance(env.unwrapped.size, env.unwrapped.instance)[2:]]
    return script


def stumble_on_the_win(env, rng):
    script, (seen, info), has_won = knowing(env), env.reset(seed=0), False
    while not has_won:
        action = script(seen, info) if rng.random() < 0.3 else int(rng.integers(4))
        seen, _, has_won, _, info = env.step(action)


def test_an_action_that_is_taken_more_often_than_advised_comes_to_cost():
    env = agents.BonusWrapper(task(), "smtw")
    paid = [step[4]["bonus"] for step in play(env, [rules.LEFT, rules.RIGHT] * 100)]
    assert max(paid[:4]) > 0 > max(paid[-10:])


def test_a_rare_mistake_costs_about_as_much_as_a_habitual_one():
    def cost_of_waiting(actions):
        env = agents.BonusWrapper(task(), "smtw")
        env.bonus.auto_centring = 0
        walk = [rules.RIGHT, rules.RIGHT, *actions]
        return -[step[4]["bonus"] for step in play(env, walk)][-1]

    rare = cost_of_waiting([rules.OPEN] * 20 + [rules.WAIT])
    habitual = cost_of_waiting([rules.WAIT] * 21)
    assert habitual > 0 and rare > habitual / 2


def test_a_success_is_shared_with_envs_of_the_same_instance_alone():
    bonus = agents.SmtWBonus()
    finder, same, other = (agents.BonusWrapper(task(number), bonus) for number in (103, 103, 101))
    stumble_on_the_win(finder, np.random.default_rng(0))
    for env in (finder, same, other):
        env.reset()
        for action in np.random.default_rng(1).integers(4, size=200):
            env.step(action)
    finders = bonus.state_dict()["memoryless"]["routes"]["of envs"][:, 0]
    assert finders.tolist() == [0, 0, -1]


def test_every_shipped_file_records_training_instances_that_no_user_would_pick():
    for name in agents.smtw.bonus.pretrained_names():
        by_name, loaded = agents.SmtWBonus(name), agents.SmtWBonus.pretrained(name)
        assert loaded.model["training"]["instances"][0] > 10**8
        assert by_name.usual_scale == loaded.usual_scale and by_name.method == "cascade"


def test_until_a_win_any_key_is_worth_taking_and_no_empty_cell_is():
    env = agents.BonusWrapper(task(), "smtw")
    takes = {}
    _, info = env.reset(seed=0)
    for action in random_actions(env, 3_000):
        held, row, column = rules.split(info["state"], 5)
        *_, terminated, truncated, info = env.step(action)
        if action == rules.TAKE and not held:
            is_key = env.unwrapped.key_rows[column] == row
            takes.setdefault(column if is_key else "empty", []).append(info["bonus"])
        if terminated or truncated:
            _, info = env.reset()
    means = {place: np.mean(paid) for place, paid in takes.items()}
    empty = means.pop("empty")
    assert len(means) == 5 and empty < 0 and min(means.values()) > empty


@pytest.mark.parametrize("instance", [101, 103, 109])
def test_after_a_win_the_advice_is_right_however_long_the_learner_had_wandered(instance):
    env, rng = agents.BonusWrapper(task(instance), "smtw"), np.random.default_rng(0)
    stumble_on_the_win(env, rng)
    script = knowing(env)
    for _ in range(3):
        seen, info = env.reset()
        is_right, is_over = [], False
        while not is_over:
            is_right.append(env.bonus.action_values(0, seen).argmax() == script(seen, info))
            seen, _, _, is_over, info = env.step(int(rng.integers(5)))  # it never opens
        assert np.mean(is_right) > 0.95


def test_a_few_wins_set_the_advice_right_where_one_by_an_unusual_route_does_not():
    def rows_first(script):
        usual = script._toward
        script._toward = lambda row, column, action: usual(
            row, column if row == script._row else script._column, action
        )
        return script

    def share_that_wins(instance, wins):
        env = agents.BonusWrapper(task(instance, 7), "smtw")
        script = rows_first(knowing(env))
        for number in range(wins):
            (seen, info), has_won = env.reset(seed=None if number else 0), False
            while not has_won:
                seen, _, has_won, _, info = env.step(script(seen, info))
        env.frozen, won = True, 0
        for _ in range(5):
            seen, _ = env.reset()
            for _ in range(30):
                seen, _, has_won, _, _ = env.step(int(env.bonus.action_values(0, seen).argmax()))
                if has_won:
                    won += 1
                    break
        return won / 5

    one, five = (np.mean([share_that_wins(n, wins) for n in range(100, 120)]) for wins in (1, 5))
    assert one < 0.9 < five


@pytest.mark.parametrize("has_won", [False, True])
def test_it_goes_on_alike_after_saving(has_won, tmp_path):
    env = agents.BonusWrapper(task(), "smtw")
    play(env, random_actions(env, 200))
    if has_won:
        stumble_on_the_win(env, np.random.default_rng(0))
    env.bonus.save(tmp_path / "bonus")
    paid = []
    for one in (env, agents.BonusWrapper(task(), agents.SmtWBonus.load(tmp_path / "bonus"))):
        one.unwrapped.reset(seed=1)  # a seed given to the wrapper would start a new history
        one.reset()
        paid.append([one.step(action)[1] for action in random_actions(one, 100)])
    assert paid[0] == pytest.approx(paid[1])


def test_a_scale_and_the_papers_weights_pay_the_papers_form():
    for bonus, scale in (("smtw", 1), (agents.SmtWBonus.pretrained("keysdoors-5-paper"), None)):
        env = agents.BonusWrapper(task(), bonus, scale)
        seen, _ = env.reset(seed=0)
        expected = env.bonus.action_values(0, seen)[rules.WAIT]
        assert env.step(rules.WAIT)[4]["bonus"] == pytest.approx(expected)
    assert agents.SmtWBonus.pretrained("keysdoors-5-recovering").usual_scale is None


@pytest.mark.slow
def test_ppo_at_its_defaults_learns_the_task_from_the_reward_alone():
    model = PPO("MlpPolicy", agents.BonusWrapper(task(105), "smtw"), seed=0, device="cpu")
    assert wins_everywhere(task(105), model.learn(100_000))


def test_a_scale_pays_the_papers_form_also_after_a_success_in_the_other():
    used = agents.BonusWrapper(task(), "smtw")
    stumble_on_the_win(used, np.random.default_rng(0))
    loaded = agents.SmtWBonus.from_tree("a tree", used.bonus.as_tree())
    env = agents.BonusWrapper(task(), loaded, scale=1)
    seen, _ = env.reset(seed=0)
    for _ in range(20):
        seen, _, has_won, _, _ = env.step(int(loaded.action_values(0, seen).argmax()))
        if has_won:
            break
    assert has_won
