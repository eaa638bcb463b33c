# Does SAC that has learnt Pendulum adapt to stronger gravity sooner than SAC from scratch learns it?
name: fine-tuning
seeds: 5
steps: 6000
params: {hidden_sizes: [64, 64], batch_size: 128, learning_rate: 1e-3, learning_starts: 200, gamma: 0.98}
envs:
  Pendulum-v1: {score_range: [-1200, -150]}
  heavy: {id: Pendulum-v1, kwargs: {g: 14}, score_range: [-1400, -250]}
algorithms:
  sac: {}
  fine-tuned:
    uses: sac
    only_on: [heavy]
    start_from: {algorithm: sac, env: Pendulum-v1, carry: networks}
  longer:
    uses: sac
    only_on: [Pendulum-v1]
    start_from: {algorithm: sac}
