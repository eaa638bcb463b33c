# Five Atari games with sticky actions, for 10M steps (40M frames). Needs the atari extra, and is
# meant for a cluster with GPUs: snakemake --profile profiles/slurm --configfile config/atari.yaml
name: atari
seeds: 5
steps: 10_000_000
score: train
seeds_per_job: 1
checkpoint_every: 1h # DQN's holds its buffer, 7 GB
device: cuda
resources: {threads: 4, mem_mb: 6000, runtime: 24h}
envs: # from a random policy's score to a human's, so normalised scores are human-normalised
  ALE/Breakout-v5: {score_range: [1.7, 30.5]}
  ALE/Pong-v5: {score_range: [-20.7, 14.6]}
  ALE/Qbert-v5: {score_range: [163.9, 13_455.0]}
  ALE/Seaquest-v5: {score_range: [68.4, 42_054.7]}
  ALE/SpaceInvaders-v5: {score_range: [148.0, 1668.7]}
algorithms:
  ppo: {}
  a2c: {}
  a3c:
    device: cpu
    params: {num_workers: 16}
    resources: {threads: 17, mem_mb: 8000}
  dqn:
    resources: {threads: 1, mem_mb: 12_000, runtime: 48h}
