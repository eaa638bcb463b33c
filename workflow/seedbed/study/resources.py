"""`resources` in a study."""

from seedbed.study.values import Count, Minutes, Section, Text, Whole


class Resources(Section):
    """What one training job asks for. None of it changes a result or causes retraining."""

    threads: Count | None = None
    """CPUs per job; 1 if unset."""
    mem_mb: Count | None = None
    """Memory per job in MB; packs are sized to fit. If unset, 2000 or what the pack needs."""
    runtime: Minutes | None = None
    """Time limit on a cluster, in minutes or as `2h` or `12:00:00`; 60 if unset."""
    gpus: Whole | None = None
    """GPUs per job; if unset, 1 with `device: cuda` and otherwise 0."""
    slurm_partition: Text | None = None
    """SLURM partition."""
    slurm_account: Text | None = None
    """SLURM account."""
    slurm_extra: Text | None = None
    """Further `sbatch` options, as the SLURM executor plugin takes them."""
