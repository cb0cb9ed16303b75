import gymnasium as gym
import agents, monitored_mdp

env = gym.make("MonMDP/Hazard-Button-v0")
agent = agents.make_agent("directed", env, seed=0, budget=20_000, learning_rate=0.5)
agent.learn(20_000)
action, _ = agent.predict(0)
print(agent.settings, agents.policy_return(env, agent.q_values), agents.optimal_return(env))

agent.save("agent.safetensors")
agent = agents.load_agent("agent.safetensors", env)
