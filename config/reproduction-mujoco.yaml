# PPO on two envs of mujoco.yaml at its full budget, with fewer seeds and evaluations, and by
# CleanRL's measure. Needs the mujoco extra. docs/baselines.md has the results.
name: reproduction-mujoco
seeds: 3
steps: 1_000_000
score: train
evaluation: {points: 4, episodes: 5}
envs:
  HalfCheetah-v5: {score_range: [-300, 12_000]}
  Hopper-v5: {score_range: [0, 3500]}
algorithms: [ppo]
