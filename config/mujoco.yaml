# The usual MuJoCo benchmark, at the default settings. Needs the mujoco extra, and is meant for a
# cluster: snakemake --profile profiles/slurm --configfile config/mujoco.yaml
name: mujoco
seeds: 10
steps: 1_000_000
checkpoint_every: 15
envs: # score ranges run from about a random policy's return to a round figure above published ones
  HalfCheetah-v5: {score_range: [-300, 12_000]}
  Hopper-v5: {score_range: [0, 3500]}
  Walker2d-v5: {score_range: [0, 5000]}
# Updates take nearly all of these runs' time, so packing gains less. The memory holds 2 or 3 seeds.
x-off-policy: &off-policy
  resources: {mem_mb: 1500, runtime: 24h}
algorithms:
  ppo:
    resources: {mem_mb: 2000, runtime: 3h}
  ddpg: *off-policy
  td3: *off-policy
  sac: *off-policy
