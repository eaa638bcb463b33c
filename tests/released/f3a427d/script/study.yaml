seeds: 1
steps: 32
envs: [CartPole-v1]
algorithms:
  script: {command: "sh log.sh score.txt {seed}"}
