"""Finding the mistakes under `report` before any training."""

import re

from seedbed.errors import SeedbedError, suggest
from seedbed.report.figures.registry import figures_of
from seedbed.report.names import Name, Names, spans
from seedbed.study.env import RETURN
from seedbed.study.grid import Grid
from seedbed.study.report import ForPaper


def check_report(grid: Grid) -> list[str]:
    """Returns notices. An import's envs are known only later, when it is read."""
    report, kinds = grid.study.report, [figure.name for figure in figures_of(grid)]
    knows_envs = not any(variant.imports for variant in grid.variants)
    for key, figure in report.figures.items():
        if key.lower() in map(str.lower, kinds):
            raise SeedbedError(f"report.figures: '{key}' is a standard figure's; use another name")
        if figure.kind not in kinds:
            raise SeedbedError(
                f"report.figures.{key}.kind: this study has no figure '{figure.kind}'. "
                f"{suggest(figure.kind, kinds)}"
            )
    for section, requests in (("figures", report.figures), ("tables", report.tables)):
        for key, request in requests.items():
            chosen_algorithms(grid, request, f"report.{section}.{key}")
            if knows_envs:
                chosen_envs(list(grid.study.envs), request, f"report.{section}.{key}")
    if knows_envs:
        for problem in unused_names(grid, []):
            raise SeedbedError(problem)
    _check_names(grid)
    if not report.style:
        return []
    from seedbed.report.figures.theme import read_style

    if read_style(report.style).get("text.usetex"):
        return [f"{report.style} sets text.usetex, which is ignored: Matplotlib sets the maths."]
    return []


def chosen_algorithms(grid: Grid, request: ForPaper, where: str) -> list[str]:
    labels: list[str] = []
    for name in request.algorithms:
        if not (found := [x.label for x in grid.variants if name in (x.label, x.entry)]):
            hint = suggest(name, [variant.label for variant in grid.variants])
            raise SeedbedError(f"{where}.algorithms: no algorithm '{name}'. {hint}")
        labels += found
    return list(dict.fromkeys(labels))


def chosen_envs(envs: list[str], request: ForPaper, where: str) -> list[str]:
    for name in request.envs:
        if name not in envs:
            raise SeedbedError(f"{where}.envs: no env '{name}'. {suggest(name, envs)}")
    return request.envs


def unused_names(grid: Grid, found: list[str]) -> list[str]:
    """`found` has the envs and metrics that only the runs name."""
    known = [*found, *grid.study.envs, RETURN]
    known += [name for x in grid.variants for name in (x.label, x.entry, *x.swept)]
    known += [name for cell in grid.cells if cell.spec for name in cell.spec.params]
    known += [name for search in grid.searches for name in search.space]
    for env in grid.study.envs.values():
        known += [*env.metrics, *env.evaluate_on, *env.references, env.scored_by.metric]
    return [
        f"report.names: nothing has the label '{label}'. {suggest(label, known)}"
        for label in grid.study.report.names
        if label not in known
    ]


def _check_names(grid: Grid) -> None:
    names = Names(grid)
    for labels in ([variant.label for variant in grid.variants], grid.study.envs):
        shown: dict[str, str] = {}
        for label in labels:
            if (other := shown.setdefault(names(label), label)) != label:
                raise SeedbedError(f"report.names: {other} and {label} are both '{names(label)}'")
    report = grid.study.report
    texts = {f"names.{label}": name for label, name in report.names.items()}
    for key, figure in report.figures.items():
        texts |= {f"figures.{key}.{x}": getattr(figure, x) or "" for x in ("xlabel", "ylabel")}
    for where, text in texts.items():
        for maths in (part for part, is_maths in spans(Name(text)) if is_maths):
            if problem := _maths_problem(maths):
                raise SeedbedError(f"report.{where}: cannot set ${maths}$: {problem}")


def _maths_problem(maths: str) -> str:
    """It has to suit both Matplotlib and LaTeX."""
    from matplotlib.mathtext import MathTextParser

    if special := re.search(r"(?<!\\)[%#&]", maths):
        return f"write {special[0]} outside the maths"
    try:
        MathTextParser("path").parse(f"${maths}$")
    except ValueError as error:
        return re.sub(r"^\w+: |\s*\(at char.*", "", str(error).strip().splitlines()[-1])
    return ""
