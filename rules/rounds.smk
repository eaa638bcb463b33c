# Tuning and adding seeds need results before they can plan. So each env has a chain of rounds: plan,
# train, plan again. A fixed grid has no use for these rules.
if study.rounds.chains:

    checkpoint plan_round:
        input:
            # It is new in each call, so an old output of a user's rule does not pass for current.
            plan=local(study.plan),
            trained=study.rounds.previous,
            imported=study.imported,
        output:
            f"{study.rounds.folder}/{{chain}}/round-{{number}}.json",
        log:
            f"results/logs/plan/{study.call}/{{chain}}.round-{{number}}.log",
        wildcard_constraints:
            chain="[^/]+",
            number=r"\d+",
        priority: 100
        retries: 0
        localrule: True
        conda:
            "../envs/seedbed.yaml"
        threads: 1
        resources:
            mem_mb=500,
        params:
            program=study.program,
        shell:
            "{params.program} plan {input.plan:q} --output {output:q} 2>&1 | tee {log:q} >&2"

    checkpoint last_round:
        input:
            study.rounds.ends(checkpoints),
        output:
            touch(study.rounds.marker),
        localrule: True
