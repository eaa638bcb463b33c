title: DeepMind Control from states, easy and medium tasks
protocol: >-
  The tasks and the budget are those of SimBa. Observations are flattened states, and actions are scaled
  to [-1, 1]. An episode never terminates, and its return is divided by 1,000 in aggregates.
citation: |
  @article{tassa2018dmc,
    title = {{DeepMind Control Suite}},
    author = {Tassa, Yuval and Doron, Yotam and Muldal, Alistair and others},
    journal = {arXiv:1801.00690},
    year = {2018}
  }
  @inproceedings{lee2025simba,
    title = {{SimBa}: Simplicity Bias for Scaling Up Parameters in Deep Reinforcement Learning},
    author = {Lee, Hojoon and Hwang, Dongyoon and Kim, Donghu and others},
    booktitle = {International Conference on Learning Representations},
    year = {2025}
  }
steps: 250_000
episode_steps: 500
evaluation: {points: 10, episodes: 10}
resources: {runtime: 12h}
every_env:
  id: dm_control/{env}-v0
  action_repeat: 2
  wrappers: [FlattenObservation, {uses: RescaleAction, kwargs: {min_action: -1, max_action: 1}}]
  score_range: [0, 1000]
  bounds: [0, 1000]
envs:
  - acrobot-swingup
  - cartpole-balance
  - cartpole-balance_sparse
  - cartpole-swingup
  - cartpole-swingup_sparse
  - cheetah-run
  - finger-spin
  - finger-turn_easy
  - finger-turn_hard
  - fish-swim
  - hopper-hop
  - hopper-stand
  - pendulum-swingup
  - quadruped-walk
  - quadruped-run
  - reacher-easy
  - reacher-hard
  - walker-stand
  - walker-walk
  - walker-run
