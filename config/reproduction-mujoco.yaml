# PPO on two MuJoCo envs at the full budget of mujoco.yaml, by CleanRL's measure. Needs the mujoco
# extra. docs/reference/baselines.md sets the results beside the published ones.
name: reproduction-mujoco
seeds: 3
steps: 1_000_000
score: train
evaluation: {points: 4, episodes: 5}
envs:
  HalfCheetah-v5: {score_range: [-300, 12_000]}
  InvertedPendulum-v5: {score_range: [0, 1000]}
algorithms: [ppo]
