# Needs `pip install stable-baselines3`.
name: sb3
seeds: 3
steps: 50_000
envs:
  CartPole-v1: {score_range: [22, 500]}
algorithms:
  ppo: {}
  sb3-ppo:
    command: python train_sb3.py {env} --seed {seed} --steps {steps}
    reads: sb3
