# Seedbed's SAC and Stable-Baselines3's, both at the latter's defaults. See docs/reference/baselines.md.
name: sac
seeds: 3
steps: 40_000
evaluation: {points: 10, episodes: 5}
envs:
  HalfCheetah-v5: {score_range: [-300, 12_000]}
algorithms:
  sac:
    params: {q_learning_rate: 3e-4, learning_starts: 100}
  sb3-sac:
    command: python train_sb3.py {env} --seed {seed} --steps {steps}
    reads: sb3
