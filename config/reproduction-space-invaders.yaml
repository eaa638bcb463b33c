# A minute or two of A3C on an Atari game: enough to see its workers' time, far too little to learn.
# Needs the atari extra.
name: reproduction-space-invaders
seeds: 1
steps: 10_000
evaluation: {points: 2, episodes: 2}
checkpoint_every: 30s
envs:
  ALE/SpaceInvaders-v5: {score_range: [148.0, 1668.7]}
algorithms:
  a3c: {params: {num_workers: 2}}
