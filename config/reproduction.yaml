# PPO and DQN at CleanRL's settings, which are Seedbed's defaults, and by CleanRL's measure.
# docs/reference/baselines.md sets the results beside the published ones.
name: reproduction
seeds: 10
steps: 500_000
score: train
envs:
  CartPole-v1: {score_range: [0, 500]}
  Acrobot-v1: {score_range: [-500, -80]}
algorithms: [ppo, dqn]
