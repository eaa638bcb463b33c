# The algorithms for continuous actions on Pendulum, at the budgets of RL Baselines3 Zoo.
# docs/reference/baselines.md sets the results beside the published ones.
name: reproduction-pendulum
seeds: 5
steps: 20_000
evaluation: {points: 20, episodes: 20}
envs:
  Pendulum-v1: {score_range: [-1200, -150]}
x-small: &small {learning_rate: 1e-3, gamma: 0.98, learning_starts: 1000, hidden_sizes: [64, 64]}
algorithms:
  sac: {params: *small}
  td3: {params: *small}
  ddpg: {params: *small}
  ppo:
    steps: 100_000
    params: {learning_rate: 1e-3, gamma: 0.9, num_envs: 4, num_steps: 512}
