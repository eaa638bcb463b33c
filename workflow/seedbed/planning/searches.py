"""From `tune` in a study to searches, refusing a space that the algorithm cannot take."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.planning.cells import CellResolver
from seedbed.planning.parameters import CellRequest, at
from seedbed.study import command_templates
from seedbed.study.grid import Cell, Grid, Search
from seedbed.study.loading import validated
from seedbed.study.settings import Settings
from seedbed.study.spaces import AUTO
from seedbed.study.tuning import Distribution, Space
from seedbed.study.values import as_text


def start_searches(
    resolver: CellResolver, requests: Sequence[CellRequest]
) -> tuple[list[Cell], list[Search]]:
    """For one algorithm on each env. Its cells have no seeds until their values are chosen."""
    cells, searches = [], []
    for request in requests:
        if not request.entry.runs_on(request.env):
            cells.append(resolver.cell(request))
            continue
        space, own = _space_and_own_values(resolver, request)
        lacking = {name: space[name].extremes[0] for name in space if name not in own}
        cell = resolver.cell(replace(request, tuned=lacking)).model_copy(update={"tuned": {}})
        cells.append(cell)
        if cell.spec:
            cell.seeds = []
            searches.append(Search(label=cell.label, envs=[cell.env], space=space, own=own))
    if resolver.study.tuning.per == "env" or not searches:
        return cells, searches
    first, envs = searches[0], [search.envs[0] for search in searches]
    alike = {k: v for k, v in first.own.items() if all((k, v) in x.own.items() for x in searches)}
    return cells, [first.model_copy(update={"envs": envs, "own": alike})]


def _space_and_own_values(
    resolver: CellResolver, request: CellRequest
) -> tuple[Space, dict[str, Any]]:
    key, is_command = f"{request.key}.tune", request.entry.command is not None
    if isinstance(tune := request.entry.tune, dict):
        space = dict(tune)
    elif request.uses in AUTO and not is_command:
        space = {k: v for k, v in AUTO[request.uses].items() if k not in request.variant.swept}
    else:
        raise SeedbedError(
            f"{key}: `auto` is for {listed(AUTO)}. Name the parameters to tune, as in "
            "{learning_rate: {log: [1e-5, 1e-2]}}."
        )
    if is_command:
        with at(request.key):
            given = resolver.commands.given(request)
        named = command_templates.placeholders(
            command_templates.split_command(request.entry.command or "")
        )
        for name in sorted(space.keys() - (named := named - set(command_templates.GIVEN))):
            hint = suggest(name, sorted(named))
            raise SeedbedError(f"{key}: the command has no {{{name}}} of its own to fill. {hint}")
    else:
        model, given = resolver.learners.given(request)
        space = {name: _fitted(values, model, name, key) for name, values in space.items()}
        fields = model.model_fields.items()
        given = {
            name: field.get_default(call_default_factory=True)
            for name, field in fields
            if name in space and not field.is_required()
        } | given
    return space, {name: given[name] for name in space if name in given}


def _fitted(values: Distribution, model: type[Settings], name: str, key: str) -> Distribution:
    """With `integer` set where the parameter needs it. Values are tried one at a time."""
    if name not in model.model_fields:
        raise SeedbedError(f"{key}: unknown key '{name}'. {suggest(name, model.model_fields)}")
    if values.ends and "int_from_float" in _problems(
        model, name, min(values.ends[1], 2**40) // 1 + 0.5
    ):
        values = validated(Distribution, values.model_dump() | {"integer": True}, f"{key}.{name}")
    for value in values.extremes:
        for problem in _problems(model, name, value).values():
            raise SeedbedError(f"{key}.{name}: it cannot be {as_text(value)}. {problem}")
    return values


def _problems(model: type[Settings], name: str, value: Any) -> dict[str, str]:
    try:
        model.model_validate({name: value})
    except ValidationError as error:
        return {x["type"]: x["msg"] for x in error.errors() if x["loc"][:1] == (name,)}
    return {}


def refuse_unequal_budgets(grid: Grid) -> None:
    budgets: dict[str, dict[int, str]] = defaultdict(dict)
    for cell in grid.cells:
        if cell.spec and not (cell.seeds or cell.parent) and not grid.study.tuning.steps:
            budgets[cell.env][cell.spec.steps] = cell.label
    for env, labels in budgets.items():
        if len(labels) > 1:
            found = listed(f"{label} has {steps:,}" for steps, label in labels.items())
            raise SeedbedError(
                f"tuning.steps: is needed, so that all get the same budget. Their steps on {env} "
                f"differ: {found}."
            )
