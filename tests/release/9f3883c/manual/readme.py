import gymnasium as gym, agents, monitored_mdp

env = gym.make("MonMDP/Coins-Button-v0")  # the coin's reward shows only while a costly button is on
agent = agents.make_agent("directed", env, seed=0).learn(10_000)
print(agents.policy_return(env, agent.q_values), "of", agents.optimal_return(env))
