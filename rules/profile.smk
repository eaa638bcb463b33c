rule profile:
    input:
        profiling.summaries,
    localrule: True


rule profile_cell:
    output:
        profiling.summary,
    log:
        profiling.log,
    wildcard_constraints:
        name="[^/]+",
    retries: 0
    conda:
        "../envs/seedbed.yaml"
    threads: profiling.asked("threads")
    resources:
        mem_mb=profiling.asked("mem_mb"),
        runtime=profiling.runtime,
        gpu=profiling.asked("gpus"),
        slurm_partition=profiling.asked("slurm_partition"),
        slurm_account=profiling.asked("slurm_account"),
        slurm_extra=profiling.asked("slurm_extra"),
    params:
        program=study.program,
        request=profiling.request,
    shell:
        "{params.program} profile {params.request:q} --output {output:q} > {log:q} 2>&1"
