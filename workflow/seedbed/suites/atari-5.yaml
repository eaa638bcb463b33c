title: Atari-5
protocol: >-
  Games have all 18 actions, repeat the previous action with probability 0.25, and begin with up to 30 no-ops.
  Scores are those of whole games, and each range runs from a random policy's score to a human's.
citation: |
  @inproceedings{aitchison2023atari5,
    title = {{Atari-5}: Distilling the {Arcade Learning Environment} down to Five Games},
    author = {Aitchison, Matthew and Sweetser, Penny and Hutter, Marcus},
    booktitle = {International Conference on Machine Learning},
    year = {2023}
  }
steps: 50_000_000
episode_steps: 27_000
evaluation: {points: 20, episodes: 100}
resources: {threads: 4, runtime: 48h}
every_env:
  id: ALE/{env}-v5
  kwargs: {full_action_space: true}
  action_repeat: 4
  bounds: [0, null]
envs:
  BattleZone: {score_range: [2360, 37187.5]}
  DoubleDunk: {score_range: [-18.55, -16.4], bounds: [null, null]}
  NameThisGame: {score_range: [2292.35, 8049]}
  Phoenix: {score_range: [761.4, 7242.6]}
  Qbert: {score_range: [163.88, 13455]}
median_weights: {BattleZone: 0.3820, DoubleDunk: 0.0679, NameThisGame: 0.3108, Phoenix: 0.1241, Qbert: 0.0805}
