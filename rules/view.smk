# A file of one run, under the study's own names, for your rules to depend on. Asking for it trains
# the run if need be. It is a copy, so nothing that happens to it can harm the stored run.
rule view:
    input:
        study.view.inputs,
    output:
        f"results/studies/{study.name}/{{algorithm}}/{{env}}/seed-{{seed}}/{{file}}",
    log:
        f"results/logs/{study.name}/view/{{algorithm}}.{{env}}.seed-{{seed}}.{{file}}.log",
    wildcard_constraints:
        algorithm="[^/]+",
        env="[^/]+",
        seed=r"\d+",
        file=r"metrics\.json|policy(-\d+)?\.pt",
    retries: 0
    localrule: True
    conda:
        "../envs/seedbed.yaml"
    threads: 1
    resources:
        mem_mb=100,
    params:
        program=study.program,
        stored=study.view.stored,
    shell:
        "{params.program} view {params.stored:q} --output {output:q} 2>&1 | tee {log:q} >&2"
