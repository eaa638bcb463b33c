executor: slurm
jobs: 100
# Each retry resumes from the checkpoints, with twice the time and 1.5 times the memory.
retries: 3
# With the default, sacct, a cancelled job leaves Snakemake waiting for ever.
slurm-status-command: squeue
slurm-requeue: true
latency-wait: 30
