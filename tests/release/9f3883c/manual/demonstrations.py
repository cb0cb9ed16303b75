import gymnasium as gym
import agents

env = gym.make("CartPole-v1", max_episode_steps=50)


def lean(observation, info):
    return int(observation[2] + observation[3] > 0)


items = [
    agents.record_demonstration(env, lean, episodes=2, seed=seed, noise=0.1) for seed in range(5)
]
shown = agents.Demonstrations(env.observation_space, 2, items, source="a scripted controller")
shown.save("shown.safetensors")

agents.to_minari(shown, "cartpole/lean-v0")
assert agents.from_minari("cartpole/lean-v0").steps == shown.steps
