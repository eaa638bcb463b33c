import typer

from seedbed.cli.options import explained


def launch(context: typer.Context) -> None:
    """Run a script on envs and seeds, with the flags of CleanRL's benchmark runner."""
    from seedbed.orchestration.launch import launch_command

    with explained():
        launch_command(context.args)
