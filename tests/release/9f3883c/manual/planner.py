import gymnasium as gym
import agents, monitored_mdp

env = gym.make("MonMDP/OneWay-Ask-v0", blind_states=[5, 6])
agent = agents.make_agent("planner", env, worst_reward=-10.0).learn(1_000)
print(agents.policy_return(env, agent.q_values, worst_reward=-10.0))
