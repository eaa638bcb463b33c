rule plot:
    input:
        study.report.analysis,
    output:
        png=report(
            study.report.figures("png"),
            caption="../workflow/captions/figure.rst",
            category="Figures",
        ),
        pdf=study.report.figures("pdf"),
    log:
        study.report.log("plot"),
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
        "{params.program} plot {input:q} > {log:q} 2>&1"


rule page:
    input:
        analysis=study.report.analysis,
        figures=study.report.figures("png"),
    output:
        report(study.report.page, caption="../workflow/captions/page.rst", category="Report"),
    log:
        study.report.log("page"),
    retries: 0
    localrule: True
    conda:
        "../envs/seedbed.yaml"
    threads: 1
    resources:
        mem_mb=1000,
    params:
        program=study.program,
    shell:
        "{params.program} page {input.analysis:q} --output {output:q} > {log:q} 2>&1"
