# Three algorithms, tuned with equal budgets, and then given seeds until the verdicts across
# envs are in.
seeds: {start: 5, add: 5, max: 30, until: overall}
steps: 50_000
tuning: {trials: 24, seeds: 3}
envs:
  CartPole-v1: {score_range: [22, 500]}
  Acrobot-v1: {score_range: [-500, -70]}
algorithms:
  ppo: {tune: auto}
  a2c: {tune: auto}
  dqn: {tune: auto}
