title: Atari-100k
protocol: >-
  Games have their minimal action sets and no sticky actions, and begin with up to 30 no-ops. Scores are those of
  whole games, and each range runs from a random policy's score to a human's, as tabulated by Agarwal et al.
citation: |
  @inproceedings{kaiser2020atari,
    title = {Model-Based Reinforcement Learning for {Atari}},
    author = {Kaiser, Lukasz and Babaeizadeh, Mohammad and Milos, Piotr and others},
    booktitle = {International Conference on Learning Representations},
    year = {2020}
  }
  @inproceedings{agarwal2021precipice,
    title = {Deep Reinforcement Learning at the Edge of the Statistical Precipice},
    author = {Agarwal, Rishabh and Schwarzer, Max and Castro, Pablo Samuel and Courville, Aaron and Bellemare, Marc G.},
    booktitle = {Advances in Neural Information Processing Systems},
    year = {2021}
  }
steps: 100_000
episode_steps: 27_000
evaluation: {points: 2, episodes: 100} # 100 games can take more steps than the training does
resources: {runtime: 24h}
every_env:
  id: "{env}NoFrameskip-v4"
  action_repeat: 4
  wrappers: [{uses: Atari, kwargs: {terminal_on_life_loss: true}}]
  bounds: [0, null]
envs:
  Alien: {score_range: [227.8, 7127.7]}
  Amidar: {score_range: [5.8, 1719.5]}
  Assault: {score_range: [222.4, 742.0]}
  Asterix: {score_range: [210.0, 8503.3]}
  BankHeist: {score_range: [14.2, 753.1]}
  BattleZone: {score_range: [2360.0, 37187.5]}
  Boxing: {score_range: [0.1, 12.1], bounds: [-100, 100]}
  Breakout: {score_range: [1.7, 30.5]}
  ChopperCommand: {score_range: [811.0, 7387.8]}
  CrazyClimber: {score_range: [10780.5, 35829.4]}
  DemonAttack: {score_range: [152.1, 1971.0]}
  Freeway: {score_range: [0.0, 29.6]}
  Frostbite: {score_range: [65.2, 4334.7]}
  Gopher: {score_range: [257.6, 2412.5]}
  Hero: {score_range: [1027.0, 30826.4]}
  Jamesbond: {score_range: [29.0, 302.8]}
  Kangaroo: {score_range: [52.0, 3035.0]}
  Krull: {score_range: [1598.0, 2665.5]}
  KungFuMaster: {score_range: [258.5, 22736.3]}
  MsPacman: {score_range: [307.3, 6951.6]}
  Pong: {score_range: [-20.7, 14.6], bounds: [-21, 21]}
  PrivateEye: {score_range: [24.9, 69571.3], bounds: [null, null]}
  Qbert: {score_range: [163.9, 13455.0]}
  RoadRunner: {score_range: [11.5, 7845.0]}
  Seaquest: {score_range: [68.4, 42054.7]}
  UpNDown: {score_range: [533.4, 11693.2]}
