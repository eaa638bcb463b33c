# PPO on Hopper at CleanRL's settings, on its version of the env and by its measure.
# Needs the mujoco extra. docs/reference/baselines.md sets the result beside the published one.
name: reproduction-hopper
seeds: 3
steps: 1_000_000
score: train
evaluation: {points: 10, episodes: 5}
envs:
  Hopper-v4: {score_range: [0, 3500]}
algorithms: [ppo]
