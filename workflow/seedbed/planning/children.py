"""The cells of entries with `start_from`, refusing those that do not fit their parents."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from seedbed.envs.making import layout_of
from seedbed.errors import SeedbedError, suggest
from seedbed.planning.cells import CellResolver
from seedbed.planning.parameters import CellRequest, at
from seedbed.runs.paths import missing_seeds
from seedbed.study.grid import Cell, Variant
from seedbed.study.loading import validated
from seedbed.study.spec import Spec

Key = tuple[str, str]
"""A cell's label and env."""


def with_children(resolver: CellResolver, variants: list[Variant], cells: list[Cell]) -> list[Cell]:
    """All cells in the study's order. A child has no seeds while its parent is being tuned."""
    study, by_label = resolver.study, {variant.label: variant for variant in variants}
    found = {(cell.label, cell.env): cell for cell in cells}
    parents = _parents(resolver, by_label)
    try:
        order = list(TopologicalSorter({x: [y] for x, y in parents.items()}).static_order())
    except CycleError as error:
        cycle = " starts from ".join(label for label, _ in reversed(error.args[1]))
        raise SeedbedError(f"start_from: these entries form a cycle: {cycle}") from None
    requests: dict[Key, CellRequest] = {}
    for key in order:
        request = CellRequest(study, by_label[key[0]], key[1])
        if key not in parents:
            requests[key] = replace(request, tuned=found[key].tuned)
            continue
        parent, asked = found[parents[key]], requests[parents[key]]
        request = replace(request, parent=parent)
        if request.uses == asked.uses and not (request.entry.command or asked.entry.command):
            request = replace(request, inherits_from=asked)
        requests[key] = request
        if key in found and found[key].seeds:
            continue
        found[key] = cell = resolver.cell(request)
        if cell.spec and parent.spec:
            cell.parent, cell.seeds = parents[key], cell.seeds if parent.seeds else []
            with at(f"{request.key}.start_from, on {cell.env}"):
                _refuse_misfit(resolver, request, asked, cell.spec, parent.spec)
    keys = ((variant.label, env) for variant in variants for env in study.envs)
    rest = (key for key in keys if not by_label[key[0]].imports)
    return [found.get(x) or resolver.cell(CellRequest(study, by_label[x[0]], x[1])) for x in rest]


def _parents(resolver: CellResolver, variants: dict[str, Variant]) -> dict[Key, Key]:
    study, parents = resolver.study, {}
    for label, variant in variants.items():
        if not (start := (entry := study.algorithms[variant.entry]).start_from):
            continue
        where = f"algorithms.{variant.entry}.start_from"
        if not (parent := variants.get(start.algorithm)) or parent.imports:
            hint = suggest(start.algorithm, [x for x in variants if not variants[x].imports])
            raise SeedbedError(f"{where}: the study trains no '{start.algorithm}'. {hint}")
        if start.env and start.env not in study.envs:
            hint = suggest(start.env, study.envs)
            raise SeedbedError(f"{where}.env: '{start.env}' is not under envs. {hint}")
        for env in filter(entry.runs_on, study.envs):
            if not study.algorithms[parent.entry].runs_on(start.env or env):
                raise SeedbedError(
                    f"{where}: {parent.label} does not run on {start.env or env}. Name the "
                    "parent's `env`, or give this entry `only_on`."
                )
            parents[label, env] = parent.label, start.env or env
    return parents


def _refuse_misfit(
    resolver: CellResolver, request: CellRequest, asked: CellRequest, child: Spec, parent: Spec
) -> None:
    if child.command:
        return
    if parent.command:
        raise SeedbedError(
            f"{asked.variant.label} is a command, so only a command can start from it"
        )
    ours, theirs = (resolver.learners.env_of(each) for each in (request, asked))
    for kind, new, old in (
        ("observation", layout_of(ours.observation_space), layout_of(theirs.observation_space)),
        ("action", ours.action_space, theirs.action_space),
    ):
        if new != old:
            new, old = (getattr(facts, f"{kind}_space") for facts in (ours, theirs))
            raise SeedbedError(f"its {kind} space is {new}, but its parent's is {old}")
    if child.device != parent.device:
        raise SeedbedError(f"its device is {child.device}, but its parent's is {parent.device}")
    if child.first_step:
        workers = validated(*resolver.learners.given(request)).worker_processes
        for is_so, what in (
            (child.algorithm != parent.algorithm, f"from {parent.algorithm} to {child.algorithm}"),
            (child.action_mask != parent.action_mask, "to another action_mask"),
            (workers and not child.is_on_parents_env, "to workers on another env"),
        ):
            if is_so:
                raise SeedbedError(f"not all state can be carried {what}. Use `carry: networks`.")
    is_changed = (child.algorithm, child.params) != (parent.algorithm, parent.params)
    if is_changed and missing_seeds(resolver.results, child, resolver.study.possible_seeds):
        from seedbed.training.carrying import refuse_misfit  # loads torch

        refuse_misfit(child)
