import gymnasium as gym
import keysdoors_gym

env = gym.make("KeysDoors-5-v0", instance=7, render_mode="ansi")
picture, info = env.reset(seed=0)
print(env.render(), info["state"], keysdoors_gym.egocentric_view(picture).shape)
