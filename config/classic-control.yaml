# The algorithms for discrete actions on three classic tasks. docs/reference/baselines.md has the results.
name: classic-control
seeds: 10
steps: 500_000
resources: {mem_mb: 2000, runtime: 30}
envs: # score ranges run from about a random policy's return to about the best
  CartPole-v1: {score_range: [0, 500]}
  Acrobot-v1: {score_range: [-500, -80]}
  MountainCar-v0: {score_range: [-200, -100]}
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
