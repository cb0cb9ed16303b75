import gymnasium as gym
import agents, keysdoors_gym

env = gym.make("KeysDoors-5-v0", instance=1234)
smtw = agents.SmtWBonus.pretrained("keysdoors-5")
agent = agents.make_agent("r-max", env, guide=smtw).learn(500)
print(agents.policy_return(env, agent.q_values), "of", agents.optimal_return(env))

paper = agents.SmtWBonus.pretrained("keysdoors-5-paper", decay=agents.InverseSqrtDecay())
env = agents.BonusWrapper(gym.make("KeysDoors-5-v0"), paper)

env, items = gym.make("KeysDoors-3-v0"), []
for instance in range(20):
    env.reset(options={"instance": instance})
    demonstrator = keysdoors_gym.make_behaviour("demonstrator", env)
    items.append(agents.record_demonstration(env, demonstrator, episodes=6, seed=instance))

shown = agents.Demonstrations(env.observation_space, 7, items)
bonus = agents.train_bonus(shown, transform=keysdoors_gym.egocentric_view, clone_epochs=3)
print(bonus.model["training"]["bonus_validation_accuracy"])
bonus.save("bonus.safetensors")
bonus = agents.SmtWBonus.load("bonus.safetensors")
