from typing import Annotated

import typer


def suites(
    name: Annotated[str | None, typer.Argument(help="A shipped suite, or a suite file.")] = None,
) -> None:
    """List the suites; or one suite's tasks, its published methods and their budgets."""
    from seedbed.report.prose import template
    from seedbed.study.loading import load_suite
    from seedbed.study.suite import shipped_suites
    from seedbed.suites import catalogue

    shown = {each: load_suite(each) for each in ([name] if name else shipped_suites())}
    text = template("suites/listing.jinja").render(suites=shown, catalogue=catalogue, is_whole=name)
    print(text.strip())
