name: offline
seeds: 3
steps: 2_000
envs:
  CartPole-v1: {score_range: [22, 500]}
algorithms:
  cloning:
    command: python cloning.py --env {env} --seed {seed} --steps {steps} --episodes {episodes}
    sweep: {episodes: [1, 10]}
report:
  steps_label: Gradient steps
