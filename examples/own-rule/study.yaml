name: probe
seeds: 2
steps: 20_000
envs:
  CartPole-v1: {score_range: [22, 500]}
  Pendulum-v1: {score_range: [-1200, -150]}
algorithms:
  ppo: {}
  dqn: {}   # not applicable to Pendulum-v1, so it is not probed there
