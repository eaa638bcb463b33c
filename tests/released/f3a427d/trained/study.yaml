seeds: 1
steps: 32
evaluation: {points: 1, episodes: 2}
statistics: {resamples: 100}
tuning: {trials: 2, seeds: 1}
params: {hidden_sizes: [4], num_envs: 1, num_steps: 16, num_minibatches: 2, n_steps: 16, batch_size: 8}
envs:
  task:
    id: own:Task-v0
    kwargs: {file: level.txt}
    evaluate_on: {longer: {episodes: 3, kwargs: {max_episode_steps: 12}}}
algorithms:
  agent: {uses: "own:Agent"}
  sb3:
    uses: "stable_baselines3:PPO"
    params: {normalize_observations: true, policy_kwargs: {net_arch: [4]}}
  sb3-dqn:
    uses: "stable_baselines3:DQN"
    params: {policy_kwargs: {net_arch: [4]}, learning_starts: 8}
  lstm: {uses: ppo, params: {lstm_size: 2}}
  encoder: {uses: ppo, params: {encoder: "own:Encoder"}}
  plugin: {uses: "own:Plugin"}
  tuned: {uses: a2c, tune: {learning_rate: {log: [1e-4, 1e-2]}}}
