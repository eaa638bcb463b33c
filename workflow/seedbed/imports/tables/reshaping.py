"""Making a table long, with one value in each row, and keeping the rows that are asked for."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.imports.paths import filled
from seedbed.imports.tables import names
from seedbed.imports.tables.names import INDEX, NAMES, folded
from seedbed.imports.tables.sheet import Sheet
from seedbed.study.reads import Reads

POSITION = "position in its list"


def wanted_rows(sheet: Sheet, reads: Reads) -> Sheet:
    for name, wanted in reads.where.items():
        labels = sheet.labels(sheet.named(name))
        if not (rows := labels.test(wanted.__eq__)).any():
            hint = suggest(wanted, filter(None, labels.texts))
            raise SeedbedError(f"{sheet.path}: no row has {name} '{wanted}'. {hint}")
        sheet = sheet.only(rows)
    if not len(sheet):
        raise SeedbedError(f"{sheet.path} has no rows below its header")
    for column in sheet.find_all(names.ONE_PER_TABLE):
        if names.count_values([name := sheet.header[column]], reads):
            continue
        if len(held := sorted(filter(None, sheet.labels(column).texts))) > 1:
            kind = "metrics" if folded(name) == "metric" else "algorithms"
            raise SeedbedError(
                f"{sheet.path} holds several {kind} ({listed(held)}). Choose one per entry, as in "
                f"`reads: {{where: {{{name}: '{held[0]}'}}}}`."
            )
    return sheet


def stacked(sheet: Sheet, reads: Reads) -> tuple[Sheet, Reads]:
    """Columns that one name with placeholders stands for, beneath one another.

    Returns the `reads` that fit the new table too.
    """
    role, pattern = "returns" if reads.columns.returns else "score", names.value_names(reads)[0]
    named, fits = sheet.find_all([pattern]), names.fitting(pattern, sheet.header)
    for column in named or fits:
        _refuse_mean_of_group(sheet, column)
    if named or not fits:
        return sheet, reads
    runs = [tuple(known.items()) for known in fits.values() if "seed" in known]
    steps = [reads.columns.step] if reads.columns.step else NAMES["step"]
    if len(set(runs)) < len(runs) and not (reads.columns.step or sheet.find_all(steps)):
        raise SeedbedError(
            f"{sheet.path}: '{pattern}' fits several columns of one seed, and there are no steps "
            "to tell them apart. Make it fit one for each run, or load the file with `reads.uses`."
        )
    given = reads.columns.model_dump(by_alias=False)
    keys = [given[key] for key in ("env", "seed", "step") if given[key]]
    keys += [*NAMES["env"], *NAMES["seed"], *NAMES["step"], *names.STATUS, "measure", INDEX]
    # Any other column, such as a mean over the seeds, says nothing about a single run.
    shared = sheet.find_all(keys)
    others = [*map(folded, [*keys, *reads.where, *names.ONE_PER_TABLE])]
    parts: list[Any] = []
    for column, known in fits.items():
        name = sheet.header[column]
        if folded(name) in others or name.startswith("Unnamed: "):
            continue
        if "*" in pattern and not known and _is_summary(name, pattern):
            continue
        part = sheet.frame[shared].set_axis([sheet.header[at] for at in shared], axis="columns")
        part[pattern] = sheet.frame[column]
        if (step := reads.columns.step) and not sheet.find_all([step]):
            own = filled(step, known.get("env"), known.get("seed"))
            part[step] = sheet.frame[sheet.named(own)]
        if "*" in pattern and not known:
            known = {"seed": str(len(parts) + 1)}
        parts.append(part.assign(**{f"column's {key}": value for key, value in known.items()}))
        given |= {key: f"column's {key}" for key in known}
    if not parts:
        raise names.no_values(sheet.path, sheet.header, reads)
    frame = pd.concat(parts)
    long = replace(sheet, header=list(frame), frame=frame.set_axis(range(frame.shape[1]), axis=1))
    columns = reads.columns.model_copy(update=given | {role: pattern})
    return long, reads.model_copy(update={"columns": columns})


def _is_summary(name: str, pattern: str) -> bool:
    """Whether the part of its name that the star stands for is a word such as `mean`."""
    before, *_, after = pattern.split("*")
    return folded(name.removeprefix(before).removesuffix(after)) in names.SUMMARIES


def _refuse_mean_of_group(sheet: Sheet, column: int) -> None:
    """Weights & Biases exports each line of a chart with its least and its greatest run."""
    name = sheet.header[column]
    if len(ends := sheet.find_all([f"{name}__MIN", f"{name}__MAX"])) == 2:
        low, high = (sheet.any_numbers(end).values for end in ends)
        if (low < high).any():
            raise SeedbedError(
                f"{sheet.path}: '{name}' is the mean of a group of runs, as its __MIN and __MAX "
                "differ. Turn the chart's grouping off, and export a line for each run."
            )


def unrolled(sheet: Sheet, value: int, step: int | None) -> Sheet:
    """A row for each item of a list of values. Lists of the same lengths go along."""
    while ((lengths := _lengths(sheet.frame[value])) >= 0).any():
        frame = sheet.frame.copy()
        own = {column: _lengths(frame[column]) for column in frame}
        if step is not None:
            is_unequal = (own[step] >= 0) & (own[step] != lengths)
            sheet.refuse(is_unequal, step, f"is not as long as its '{sheet.header[value]}'")
        along = [column for column in frame if (own[column] == lengths).all()]
        frame[[c for c in frame if c not in along and (own[c] >= 0).any()]] = None
        sheet = replace(sheet, frame=frame.explode(along))
        if POSITION not in sheet.header:
            positions = np.concatenate([np.arange(max(length, 1)) for length in lengths])
            sheet = sheet.with_column(POSITION, positions)
    return sheet


def _lengths(cells: Any) -> Any:
    """-1 for a cell that is not a list."""
    if cells.dtype != object:
        return np.broadcast_to(-1, len(cells))
    return np.array([len(x) if isinstance(x, list | tuple | np.ndarray) else -1 for x in cells])
