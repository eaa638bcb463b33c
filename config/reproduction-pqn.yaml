# PQN at CleanRL's settings, which are its defaults, and by CleanRL's measure.
# docs/reference/baselines.md sets the results beside the published ones.
name: reproduction-pqn
seeds: 3
steps: 500_000
score: train
evaluation: {points: 1}
envs:
  CartPole-v1: {score_range: [0, 500]}
  Acrobot-v1: {score_range: [-500, -80]}
algorithms:
  pqn: {params: {compile: true}}
  pqn-as-cleanrl:
    uses: pqn
    only_on: [CartPole-v1]
    params: {compile: true, bootstrap_time_limits: false}
