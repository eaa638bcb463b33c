seeds: 1
steps: 64
evaluation: {points: 2, episodes: 1}
statistics: {resamples: 100}
params: {hidden_sizes: [4], num_steps: 32, num_minibatches: 2, learning_starts: 50, batch_size: 4}
envs: [Pendulum-v1]
algorithms:
  ppo: {}
  sac: {}
  script: {command: "sh log.sh {seed}"}
