# A2C and A3C on CartPole at their defaults. docs/reference/baselines.md has the results.
name: reproduction-actor-critic
seeds: 5
steps: 500_000
envs:
  CartPole-v1: {score_range: [0, 500]}
algorithms: [a2c, a3c]
