name: paper
seeds: 5
steps: 100_000
envs:
  # The references are Gymnasium's reward thresholds.
  CartPole-v1: {score_range: [22, 500], references: {solved: 475}}
  Acrobot-v1: {score_range: [-500, -80], references: {solved: -100}}
algorithms:
  ppo: {}
  ppo-short: {uses: ppo, params: {gae_lambda: 0.8}}
  dqn: {}

report:
  names:
    ppo: 'PPO, $\lambda = 0.95$'
    ppo-short: 'PPO, $\lambda = 0.8$'
    dqn: DQN
    CartPole-v1: CartPole
    Acrobot-v1: Acrobot
  style: paper.mplstyle
  figures:
    curves: {kind: learning_curves, width: 3.25in, font_size: 8, formats: [pdf, svg]}
    overall: {kind: aggregates, width: 6.75in, font_size: 8, caption: Scores over both tasks}
  tables:
    scores: {rows: algorithms, digits: 0}
    settings: {kind: hyperparameters, wide: true}
  videos: true
