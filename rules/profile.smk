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
    threads: profiling.resource("threads")
    resources:
        mem_mb=profiling.resource("mem_mb"),
        runtime=profiling.runtime,
        gpu=profiling.resource("gpus"),
        slurm_partition=profiling.resource("slurm_partition"),
        slurm_account=profiling.resource("slurm_account"),
        slurm_extra=profiling.resource("slurm_extra"),
    params:
        program=study.program,
        request=profiling.request,
    shell:
        "{params.program} profile {params.request:q} --output {output:q} > {log:q} 2>&1"
