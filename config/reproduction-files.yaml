# The single-file baselines beside the packed built-ins, at equal settings.
# docs/reference/baselines.md has the results.
name: reproduction-files
seeds: 10
steps: 100_000
score: train
evaluation: {points: 1}
envs:
  CartPole-v1: {score_range: [0, 500]}
algorithms:
  ppo: {}
  ppo-file: {uses: "seedbed.baselines.ppo:Method", params: {compile: true}}
  dqn: {}
  dqn-file: {uses: "seedbed.baselines.dqn:Method", params: {compile: true}}
