# The standard figures and the page that shows them, in one job to spare a process's start-up.
rule plot:
    input:
        analysis=study.report.analysis,
        videos=study.report.videos,
    output:
        png=report(
            study.report.figures("png"),
            caption="../workflow/captions/figure.rst",
            category="Figures",
        ),
        pdf=study.report.figures("pdf"),
        page=report(study.report.page, caption="../workflow/captions/page.rst", category="Report"),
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
        "{params.program} plot {input.analysis:q} > {log:q} 2>&1"


rule page:
    input:
        study.report.page,
    localrule: True


# The figures and tables under `report` in the study.
if study.report.named:

    rule for_paper:
        input:
            analysis=study.report.analysis,
            style=[local(str(path)) for path in study.report.style],
        output:
            study.report.named,
        log:
            study.report.log("for_paper"),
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
            "{params.program} paper {input.analysis:q} 2>&1 | tee {log:q} >&2"
