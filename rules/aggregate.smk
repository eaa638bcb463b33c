# Its inputs are new in every call, so it exists only while the reports are out of date.
if study.is_stale:

    rule collect:
        input:
            plan=local(study.plan),
            trained=study.training.markers,
            evaluated=study.evaluation.markers,
            rounds=study.rounds.marker,
        output:
            study.report.stamp,
        log:
            study.report.log("collect"),
        retries: 0
        localrule: True
        conda:
            "../envs/seedbed.yaml"
        threads: 1
        resources:
            mem_mb=300,
        params:
            program=study.program,
        shell:
            "{params.program} collect {input.plan:q} --output {output:q} > {log:q} 2>&1"


rule aggregate:
    input:
        stamp=study.report.stamp,
        imported=study.imported,
    output:
        analysis=study.report.analysis,
        tables=report(
            study.report.tables, caption="../workflow/captions/table.rst", category="Tables"
        ),
    log:
        study.report.log("aggregate"),
    retries: 0
    localrule: True
    conda:
        "../envs/seedbed.yaml"
    threads: 1
    resources:
        mem_mb=2000,
    params:
        program=study.program,
    shell:
        "{params.program} aggregate {input.stamp:q} --output {output.analysis:q} 2>&1 | tee {log:q} >&2"
