"""Recording a scripted KeysDoors behaviour on many instances."""

import numpy as np

import agents
from agents.core.env_spec import EnvSpec
from agents.smtw.demonstrations import Demonstration, require_room
from benchmarks.build.environments import env_from_words
from keysdoors_gym import make_behaviour


def record_behaviour(
    env_id: str, name: str, instances: range, repeats: int, noise: float = 0.0, seed: int = 0
) -> agents.Demonstrations:
    """`noise` applies to every second demonstration, so that clean searches stay well covered."""
    env = env_from_words(env_id)
    make_behaviour(name, env)
    require_room(len(instances) * repeats, env.observation_space)
    items: list[Demonstration] = []
    steps = 0
    for instance in instances:
        env.reset(options={"instance": instance})
        for repeat in range(repeats):
            own_seed = int(np.random.SeedSequence([seed, instance, repeat]).generate_state(1)[0])
            behaviour = make_behaviour(name, env, own_seed)
            share = noise if len(items) % 2 else 0.0
            items.append(
                agents.record_demonstration(
                    env, behaviour, behaviour.episodes, seed=own_seed, noise=share
                )
            )
            steps += items[-1].steps
        # Judge the whole from what is recorded so far, rather than run out of memory at the end.
        if len(items) >= 20:
            require_room(steps * len(instances) * repeats // len(items), env.observation_space)
    source = f"the scripted {name} behaviour" + (f", with noise {noise}" if noise else "")
    return agents.Demonstrations(
        env.observation_space, EnvSpec.of(env).n_actions, items, env_id, source
    )
