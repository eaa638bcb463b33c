import typer


def launch(context: typer.Context) -> None:
    """Run a script on envs and seeds, with the flags of CleanRL's benchmark runner."""
    from seedbed.orchestration.launch import launch_command

    launch_command(context.args)
