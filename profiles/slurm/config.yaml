# The SLURM executor, extended to see a run through several jobs. It takes the same options.
executor: seedbed
jobs: 100
# For jobs that got nowhere. One that left a newer checkpoint goes on without using up a retry.
retries: 3
# With the default, sacct, a cancelled job leaves Snakemake waiting for ever.
slurm-status-command: squeue
slurm-requeue: true
latency-wait: 30
