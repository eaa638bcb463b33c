title: MinAtar
protocol: >-
  All six actions are allowed, and the previous action is repeated with probability 0.1. Only Freeway has a
  time limit; other evaluation episodes are cut off. MinAtar has no standard normalisation, so each score range
  runs from 0 to about what DQN reaches in the authors' plot.
citation: |
  @article{young2019minatar,
    title = {{MinAtar}: An {Atari}-Inspired Testbed for Thorough and Reproducible Reinforcement Learning Experiments},
    author = {Young, Kenny and Tian, Tian},
    journal = {arXiv:1903.03176},
    year = {2019}
  }
steps: 5_000_000
episode_steps: 27_000
resources: {runtime: 24h}
built_in_params: {encoder: "seedbed.algorithms.minatar:Convolution", hidden_sizes: [128]}
every_env: {id: "MinAtar/{env}-v0", bounds: [0, null]}
envs:
  Asterix: {score_range: [0, 17]}
  Breakout: {score_range: [0, 10]}
  Freeway: {score_range: [0, 50]}
  Seaquest: {score_range: [0, 20]}
  SpaceInvaders: {score_range: [0, 44]}
