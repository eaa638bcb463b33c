# The algorithms for discrete actions on three classic tasks. docs/reference/baselines.md has the results.
name: classic-control
suite: classic
seeds: 10
algorithms:
  ppo:
    envs:
      MountainCar-v0:
        params:
          learning_rate: 1e-3
          num_envs: 16
          num_steps: 16
          gae_lambda: 0.98
          ent_coef: 0
          normalize_observations: true
          normalize_rewards: true
  a2c:
    params: {num_envs: 16, ent_coef: 0, normalize_observations: true, normalize_rewards: true}
  a3c:
    params: {num_envs: 4, ent_coef: 0, gae_lambda: 0.95, norm_adv: true}
  dqn:
    envs:
      MountainCar-v0:
        params:
          learning_rate: 4e-3
          gamma: 0.98
          buffer_size: 50_000
          learning_starts: 1000
          train_frequency: 16
          gradient_steps: 4
          target_network_frequency: 600
          exploration_fraction: 0.1
