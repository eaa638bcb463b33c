name: script
seeds: 3
steps: 20_000
envs:
  CartPole-v1: {score_range: [22, 500]}
algorithms:
  ppo: {}
  search:
    command: python random_search.py --env {env} --seed {seed} --steps {steps} --noise {noise}
    sweep: {noise: [0.1, 0.5, 2]}
