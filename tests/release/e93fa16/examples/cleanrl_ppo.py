"""PPO in one file, in the manner of CleanRL. The lines marked `explore` add our explorer to it.

python examples/cleanrl_ppo.py --env MountainCarContinuous-v0 --steps 150000 --explore
python examples/cleanrl_ppo.py --env minigrid:MiniGrid-DoorKey-8x8-v0 --steps 225000 --explore
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from torch import nn

ENVS, ROLLOUT, BATCH, EPOCHS = 16, 64, 256, 4
DISCOUNT, GAE_LAMBDA, CLIP, LEARNING_RATE = 0.99, 0.95, 0.2, 1e-3


def make_env(name):
    env = gym.make(name)
    if "MiniGrid" in name:  # its view is of codes, which a network cannot read as numbers
        space = gym.spaces.Box(0, 1, (7, 7, 9), np.float32)
        env = gym.wrappers.TransformObservation(env, minigrid_planes, space)
    return gym.wrappers.FlattenObservation(env)


def minigrid_planes(observation):
    """Wall, door, key, ball, box, goal and lava; then closed and locked."""
    kinds, states = observation["image"][..., :1], observation["image"][..., 2:]
    return np.dstack([kinds == [2, 4, 5, 6, 7, 8, 9], states == [1, 2]]).astype(np.float32)


def network(inputs, outputs, last_gain):
    layers = nn.Linear(inputs, 64), nn.Linear(64, 64), nn.Linear(64, outputs)
    for layer, gain in zip(layers, (2**0.5, 2**0.5, last_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])


class Agent(nn.Module):
    def __init__(self, observations, actions):
        super().__init__()
        self.space, self.is_box = actions, isinstance(actions, gym.spaces.Box)
        self.actor = network(observations.shape[0], gym.spaces.flatdim(actions), 0.01)
        self.critic = network(observations.shape[0], 1, 1.0)
        self.log_std = nn.Parameter(torch.zeros(gym.spaces.flatdim(actions)))

    def distribution(self, observations):
        if not self.is_box:
            return torch.distributions.Categorical(logits=self.actor(observations))
        normal = torch.distributions.Normal(self.actor(observations), self.log_std.exp())
        return torch.distributions.Independent(normal, 1)

    def for_env(self, actions):
        actions = actions.numpy()
        return actions.clip(self.space.low, self.space.high) if self.is_box else actions


def tensor(array):
    return torch.as_tensor(array, dtype=torch.float32)


@torch.no_grad()
def collect(envs, agent, observations):
    """One rollout with its advantages, and the observations that the next starts from."""
    steps = []
    for _ in range(ROLLOUT):
        seen = tensor(observations)
        distribution = agent.distribution(seen)
        actions = distribution.sample()
        observations, rewards, terminated, truncated, infos = envs.step(agent.for_env(actions))
        ended, reached = terminated | truncated, observations.copy()
        for env in np.flatnonzero(ended):
            reached[env] = infos["final_obs"][env]
        outcome = map(tensor, (reached, rewards, terminated, ended))
        steps.append((seen, actions, distribution.log_prob(actions), *outcome))
    columns = map(torch.stack, zip(*steps, strict=True))
    seen, actions, log_chances, reached, rewards, terminated, ended = columns
    values = agent.critic(seen)[..., 0]
    advantages = rewards + DISCOUNT * (1 - terminated) * agent.critic(reached)[..., 0] - values
    for step in reversed(range(ROLLOUT - 1)):
        advantages[step] += DISCOUNT * GAE_LAMBDA * (1 - ended[step]) * advantages[step + 1]
    rollout = seen, actions, log_chances, advantages, advantages + values
    return [column.flatten(0, 1) for column in rollout], observations


def update(agent, optimiser, rollout):
    for _ in range(EPOCHS):
        for rows in torch.randperm(ENVS * ROLLOUT).split(BATCH):
            seen, actions, log_chances, advantages, returns = (column[rows] for column in rollout)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            distribution = agent.distribution(seen)
            ratio = (distribution.log_prob(actions) - log_chances).exp()
            gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
            error = (agent.critic(seen)[:, 0] - returns).square()
            entropy = distribution.entropy() * (0.0 if agent.is_box else 0.01)
            optimiser.zero_grad()
            (0.5 * error - gain - entropy).mean().backward()
            nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
            optimiser.step()


@torch.no_grad()
def evaluate(env, agent, seed, episodes=32):
    total = 0.0
    for episode in range(episodes):
        observation, ended = env.reset(seed=seed + episode)[0], False
        while not ended:
            action = agent.for_env(agent.distribution(tensor(observation)[None]).sample())[0]
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + reward, terminated or truncated
    return total / episodes


def main():
    parser = argparse.ArgumentParser(description="PPO, with or without an explorer.")
    parser.add_argument("--env", default="CartPole-v1", help="an id, or MODULE:ID")
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--explore", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)

    makers = [lambda: make_env(args.env)] * ENVS
    envs = gym.vector.SyncVectorEnv(makers, autoreset_mode="SameStep")
    if args.explore:
        from agents import VectorExploreWrapper  # explore

        envs = VectorExploreWrapper(envs, budget=args.steps)  # explore
    agent = Agent(envs.single_observation_space, envs.single_action_space)
    optimiser = torch.optim.Adam(agent.parameters(), LEARNING_RATE, eps=1e-5, fused=True)

    observations, steps = envs.reset(seed=args.seed * ENVS)[0], 0
    while steps + getattr(envs, "explorer_steps", 0) < args.steps:  # explore: its steps count too
        rollout, observations = collect(envs, agent, observations)
        update(agent, optimiser, rollout)
        if args.explore:
            envs.teach(agent, agent.distribution)  # explore
        steps += ENVS * ROLLOUT
    envs.close()
    print(f"{evaluate(make_env(args.env), agent, 1_000_000 + args.seed * 32):.3f}")


if __name__ == "__main__":
    main()
