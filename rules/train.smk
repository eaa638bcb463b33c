# One job trains some seeds of one algorithm on one env. Snakemake deletes a job's outputs before it
# starts and after it fails, so the output is only a marker: the job stores each run on the side, in
# results/runs/<algorithm>/<env>/<digest>/seed-<n>/.
rule train:
    input:
        study.training.parents,
    output:
        temp(touch(f"{study.training.folder}/{{algorithm}}/{{env}}/seeds-{{seeds}}.done")),
    log:
        f"results/logs/train/{study.call}/{{algorithm}}.{{env}}.seeds-{{seeds}}.log",
    wildcard_constraints:
        algorithm="[^/]+",
        env="[^/]+",
        seeds="[^/]+",
    priority: study.training.priority
    conda:
        "../envs/seedbed.yaml"
    threads: study.training.threads
    resources:
        **study.resources(study.training.pack),
    params:
        program=study.program,
        plan=study.plan,
        pack=study.training.pack_name,
    shell:
        "exec {params.program} train {params.plan:q} --pack {params.pack:q}"
        " --threads {threads} --log {log:q} > {log:q} 2>&1"
