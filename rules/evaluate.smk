# One job plays the stored policies of some seeds on an env and its variants. As in `train`, the
# output is only a marker: the results go into each run's folder, under evaluations/.
rule evaluate:
    input:
        study.evaluation.trained,
    output:
        temp(touch(f"{study.evaluation.folder}/{{algorithm}}/{{env}}/seeds-{{seeds}}.evaluated")),
    log:
        f"results/logs/evaluate/{study.call}/{{algorithm}}.{{env}}.seeds-{{seeds}}.log",
    wildcard_constraints:
        algorithm="[^/]+",
        env="[^/]+",
        seeds="[^/]+",
    conda:
        "../envs/seedbed.yaml"
    threads: study.evaluation.threads
    resources:
        **study.resources(study.evaluation.pack),
    params:
        program=study.program,
        plan=study.plan,
        pack=study.evaluation.pack_name,
    shell:
        "exec {params.program} evaluate {params.plan:q} --pack {params.pack:q}"
        " --threads {threads} --log {log:q} > {log:q} 2>&1"
