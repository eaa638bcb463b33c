# One episode of each cell's median seed. The output only lists the videos, so that Snakemake leaves
# in place those whose seed is still the median.
if study.grid.study.report.videos:

    rule videos:
        input:
            study.report.analysis,
        output:
            study.report.video_index,
        log:
            study.report.log("videos"),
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
            "{params.program} videos {input:q} 2>&1 | tee {log:q} >&2"
