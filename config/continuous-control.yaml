# The algorithms for continuous actions on two small tasks. Needs the box2d extra.
name: continuous-control
seeds: 5
evaluation: {points: 20, episodes: 10}
resources: {mem_mb: 2000, runtime: 2h}
envs: # score ranges run from about a random policy's return to about the best
  Pendulum-v1: {steps: 100_000, score_range: [-1200, -150]}
  LunarLanderContinuous-v3: {steps: 300_000, score_range: [-200, 280]}
# Small networks and an update per two steps, so that the study fits a laptop.
x-off-policy: &off-policy
  params: {learning_rate: 1e-3, num_envs: 2, batch_size: 128, tau: 0.02}
  envs:
    Pendulum-v1:
      params: {gamma: 0.98, learning_starts: 1000, hidden_sizes: [64, 64]}
    LunarLanderContinuous-v3:
      params: {learning_starts: 10_000, hidden_sizes: [128, 128]}
algorithms:
  ppo:
    envs:
      Pendulum-v1:
        params: {learning_rate: 1e-3, gamma: 0.9, num_envs: 4, num_steps: 512}
      LunarLanderContinuous-v3:
        params: {gamma: 0.999, gae_lambda: 0.98, num_envs: 4, num_steps: 512, ent_coef: 0.01}
  ddpg: *off-policy
  td3: *off-policy
  sac: *off-policy
