# yaml-language-server: $schema=study.schema.json
# The default study. README.md beside this file describes every key.
name: default
seeds: 20
# Who learns soonest? With its default settings, DQN needs several times as long.
steps: 30_000

envs:
  # From about a random policy's score to the best, or nearly the best, there is.
  CartPole-v1: {score_range: [22, 500]}
  Acrobot-v1: {score_range: [-500, -80]}

algorithms:
  ppo: {}
  a2c: {}
  dqn: {}
