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
    threads: study.profiling.threads
    resources:
        **study.resources(study.profiling.pack),
    params:
        program=study.program,
        request=study.profiling.request,
    shell:
        "exec {params.program} profile {params.request:q} --output {output:q} > {log:q} 2>&1"
