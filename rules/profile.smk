rule profile:
    input:
        study.profiling.summaries,
    localrule: True


rule profile_cell:
    output:
        study.profiling.summary,
    log:
        study.profiling.log,
    wildcard_constraints:
        name=study.profiling.names,
    retries: 0
    conda:
        "../envs/seedbed.yaml"
    threads: study.profiling.resource("threads")
    resources:
        mem_mb=study.profiling.resource("mem_mb"),
        runtime=study.profiling.runtime,
        gpu=study.profiling.resource("gpus"),
        slurm_partition=study.profiling.resource("slurm_partition"),
        slurm_account=study.profiling.resource("slurm_account"),
        slurm_extra=study.profiling.resource("slurm_extra"),
    params:
        program=study.program,
        request=study.profiling.request,
    shell:
        "{params.program} profile {params.request:q} --output {output:q} > {log:q} 2>&1"
