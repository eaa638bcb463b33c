# PPO with and without an LSTM on CartPole without its velocities, at the settings of RL Baselines3
# Zoo. docs/reference/baselines.md has the results.
name: reproduction-memory
seeds: 5
steps: 100_000
evaluation: {points: 10, episodes: 20}
envs:
  CartPoleNoVel:
    id: CartPole-v1
    wrappers: [{uses: "seedbed.envs.hiding:HideEntries", kwargs: {entries: [1, 3]}}]
    score_range: [0, 500]
params:
  num_envs: 8
  num_steps: 32
  num_minibatches: 1
  update_epochs: 20
  gamma: 0.98
  gae_lambda: 0.8
  learning_rate: 1e-3
  ent_coef: 0
  hidden_sizes: [64]
  normalize_observations: true
  normalize_rewards: true
  # Stable-Baselines3 neither clips the value loss nor halves it.
  clip_vloss: false
  vf_coef: 1
algorithms:
  ppo: {}
  ppo-lstm: {uses: ppo, params: {lstm_size: 64}}
