title: classic control with discrete actions
protocol: >-
  The tasks are Gymnasium's, and the budget is that of CleanRL's benchmark. Each score range runs from
  about a random policy's return to about the best.
citation: |
  @article{towers2024gymnasium,
    title = {Gymnasium: A Standard Interface for Reinforcement Learning Environments},
    author = {Towers, Mark and Kwiatkowski, Ariel and Terry, Jordan and others},
    journal = {arXiv:2407.17032},
    year = {2024}
  }
  @article{huang2022cleanrl,
    title = {{CleanRL}: High-quality Single-file Implementations of Deep Reinforcement Learning Algorithms},
    author = {Huang, Shengyi and Dossa, Rousslan Fernand Julien and Ye, Chang and others},
    journal = {Journal of Machine Learning Research},
    year = {2022}
  }
steps: 500_000
episode_steps: 500
resources: {runtime: 1h}
envs:
  CartPole-v1: {score_range: [0, 500], bounds: [0, 500]}
  Acrobot-v1: {score_range: [-500, -80], bounds: [-500, 0]}
  MountainCar-v0: {score_range: [-200, -100], bounds: [-200, 0]}
