name: many-seeds
seeds: 5
steps: 50_000
envs:
  FrozenLake-v1: {score_range: [0, 1]}
algorithms:
  q-learning:
    command: python q_learning.py --env {env} --seeds {seeds} --steps {steps}
