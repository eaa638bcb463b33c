import typer


def run(context: typer.Context) -> None:
    """Run the study. All arguments go to Snakemake; `--profile slurm` submits to SLURM."""
    from seedbed.orchestration.shipped import become_snakemake, refuse_bad_config

    refuse_bad_config(context.args)
    become_snakemake(context.args)
