# Variants whose true difference is known, for checking `seedbed compare`. See README.md.
name: comparing
steps: 250_000
envs: [CartPole-v1]
evaluation: {points: 2, episodes: 10}
algorithms:
  ppo: {}
  slow-training: {uses: "variants:SlowTraining"}
  slow-gradients: {uses: "variants:SlowGradients"}
  untimed: {uses: "variants:Untimed"}
  timed-50-times: {uses: "variants:TimedRepeatedly"}
  script:
    command: python random_walk.py {seed} {steps}
    steps: 1e6
