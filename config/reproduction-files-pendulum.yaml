# The single-file SAC beside the packed built-in, at equal settings.
# docs/reference/baselines.md has the results.
name: reproduction-files-pendulum
seeds: 10
steps: 10_000
evaluation: {points: 2, episodes: 20}
envs:
  Pendulum-v1: {score_range: [-1200, -150]}
params: {learning_rate: 1e-3, gamma: 0.98, learning_starts: 1000, hidden_sizes: [64, 64]}
algorithms:
  sac: {}
  sac-file: {uses: "seedbed.baselines.sac:Method"}
