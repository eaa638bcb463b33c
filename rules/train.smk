# Snakemake deletes a job's outputs before it starts and after it fails. So the output is only a
# marker, and the job stores its runs and checkpoints on the side.
rule train:
    output:
        temp(touch(MARKER)),
    log:
        TRAIN_LOG,
    wildcard_constraints:
        plan="[^/]+",
    priority: study.priority
    conda:
        "../envs/seedbed.yaml"
    threads: study.resource("threads")
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
        gpu=study.resource("gpus"),
        slurm_partition=study.resource("slurm_partition"),
        slurm_account=study.resource("slurm_account"),
        slurm_extra=study.resource("slurm_extra"),
    params:
        program=study.program,
        plan=study.plan_of,
    shell:
        "exec {params.program} train {params.plan:q} --pack {wildcards.pack:q}"
        " --threads {threads} --log {log:q} > {log:q} 2>&1"
