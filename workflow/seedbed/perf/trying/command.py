"""`seedbed try`: choosing the cells, starting a process for each, and showing what they found."""

import math
import re
import signal
import time
from collections import defaultdict
from pathlib import Path

from seedbed import log
from seedbed.errors import counted, listed
from seedbed.perf.side_runs.choosing import choose_cells, first_seeds
from seedbed.perf.side_runs.job import side_pack
from seedbed.perf.side_runs.site import Site, scratch_folder
from seedbed.perf.trying.injected import sitecustomize
from seedbed.perf.trying.model import Answer, Request
from seedbed.planning.cost import describe_cost, duration, future_jobs
from seedbed.planning.packing import Capacity, make_packs, needed_mb, trains_together
from seedbed.processes import describe_exit
from seedbed.runs.paths import missing_seeds
from seedbed.study.fingerprint import code_file
from seedbed.study.grid import Cell, Grid
from seedbed.study.model import UNKNOWN_STEPS
from seedbed.study.pack import PlannedPack

COLD_S, PACKED_COLD_S = 10, 2
"""A longer set-up may have filled a compiler's cache, which the study's jobs will find full."""
SPARE_MEMORY, SPARE_TIME = 1.25, 2
_BREAKPOINT = re.compile(rb"^[^#\n]*\b(breakpoint|set_trace)\(", re.MULTILINE)


def try_study(
    grid: Grid, label: str | None, env: str | None, seconds: float, pdb: bool, capacity: Capacity
) -> bool:
    """True if every chosen cell ran."""
    cells, failed = choose_cells(grid, label, env), []
    for notice in grid.notices:
        print(notice)
    sizes, answers = _pack_sizes(grid, capacity), []
    for cell in cells:
        seeds = first_seeds(grid.study, sizes.get((cell.label, cell.env), 1))
        pack = side_pack(grid, cell, seeds)
        if (parent := pack.spec.start_from) and missing_seeds(grid.results, parent.spec, seeds):
            print(f"{cell.label} on {cell.env} can be tried once its parent is trained.")
            continue
        request = _request(pack, seconds, pdb)
        print(f"Trying {cell.label} on {cell.env}...", flush=True)
        answer = _ask(request)
        if answer and not request.is_debugged and _was_cold(answer, pack):
            print("Once more, now that what it compiles is cached...", flush=True)
            answer = _ask(request)
        if not answer:
            failed.append(f"{cell.label} on {cell.env}")
            if request.is_debugged:
                break
            continue
        for notice in answer.notices:
            print(f"  Notice: {notice}.")
        if request.is_debugged:
            print(f"  It ran {answer.steps:,} steps. With a debugger at hand it is not timed.")
        elif pack.spec.steps == UNKNOWN_STEPS and answer.was_stopped:
            print(f"  It ran {answer.steps:,} steps. For its cost, give it its `steps`.")
        elif cell.spec:
            answer.timing.keep(cell.spec)
            answers.append((cell, answer))
            print(f"  {_speed(answer, pack)}")
    if answers:
        print("", *describe_cost(grid, capacity), *_resources(grid, answers), sep="\n")
    if failed:
        print(f"\nFailed: {listed(failed)}.")
    return not failed


def _pack_sizes(grid: Grid, capacity: Capacity) -> dict[tuple[str, str], int]:
    """For each cell, the number of seeds with which its jobs will take the most steps."""
    steps: dict[tuple[str, str, int], int] = defaultdict(int)
    for pack in (pack for _, packs in future_jobs(grid, capacity) for pack in packs):
        runs = len(pack.seeds) * (len(pack.trials) or 1)
        size = len(pack.seeds) if trains_together(pack.spec) else 1
        steps[pack.label, pack.env, size] += runs * pack.spec.steps
    return {(label, env): size for label, env, size in sorted(steps, key=steps.__getitem__)}


def _request(pack: PlannedPack, seconds: float, pdb: bool) -> Request:
    paths = filter(None, map(code_file, pack.spec.code))
    files = [path.absolute() for path in paths if path.suffix == ".py"]
    is_debugged = pdb or any(_BREAKPOINT.search(file.read_bytes()) for file in files)
    if is_debugged:
        # With more threads, envs would step in processes that have no terminal.
        pack = pack.model_copy(update={"threads": 1, "timeout": None})
    return Request(
        pack=pack, seconds=seconds, own_files=files, is_debugged=is_debugged, post_mortem=pdb
    )


def _ask(request: Request) -> Answer | None:
    """None if it failed, which its own output has explained."""
    switches = {"TORCHDYNAMO_DISABLE": request.is_debugged, log.PDB: request.post_mortem}
    site = Site(Path.cwd(), environment={name: "1" for name in switches if switches[name]})
    if request.post_mortem and request.pack.spec.command:
        site = site.importing_first([Path(sitecustomize.__file__).parent])
    before = signal.getsignal(signal.SIGINT)
    with scratch_folder() as scratch:
        # At the debugger's prompt, Ctrl-C only clears the line.
        signal.signal(signal.SIGINT, (lambda *_: None) if request.is_debugged else before)
        request.sent_at, folder = time.time(), scratch / "try"
        code = site.call("try", request.model_dump(mode="json"), folder, folder, None)
        signal.signal(signal.SIGINT, before)
        if (path := folder / "answer.json").exists():
            return Answer.model_validate_json(path.read_bytes())
    if code != 1:
        print(f"Error: its process {describe_exit(code)}")
    return None


def _was_cold(answer: Answer, pack: PlannedPack) -> bool:
    is_packed = not (pack.spec.native_spaces or pack.spec.command)
    set_up_s = answer.timing.startup_s - answer.timing.import_s
    return set_up_s > (PACKED_COLD_S if is_packed else COLD_S)


def _speed(answer: Answer, pack: PlannedPack) -> str:
    timing = answer.timing
    return (
        f"{timing.seeds / timing.step_s:,.0f} steps/s with {counted(timing.seeds, 'seed')} in a "
        f"job, {answer.memory_mb:,.0f} MB, {duration(timing.job_s(pack))} per job "
        f"({duration(timing.startup_s)} of it start-up)"
    )


def _resources(grid: Grid, answers: list[tuple[Cell, Answer]]) -> list[str]:
    """Enough for each algorithm's largest job on a cluster, where packs may be larger than here."""
    entries = {variant.label: variant.entry for variant in grid.variants}
    needs: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for cell, answer in answers:
        assert cell.spec
        pack = make_packs([(cell, cell.spec, grid.study.seeds)], grid, Capacity(1))[0]
        further_mb = max(0, len(pack.seeds) - answer.timing.seeds) * cell.seed_mb
        # With less than the planner reckons on, it would make smaller packs.
        mem_mb = max(
            SPARE_MEMORY * (answer.memory_mb + further_mb), needed_mb(cell, len(pack.seeds))
        )
        needs[entries[cell.label]].append((mem_mb, SPARE_TIME * answer.timing.job_s(pack)))
    lines = ["For a cluster, these resources leave some room:"]
    for entry, own in needs.items():
        mem_mb, seconds = map(max, zip(*own, strict=True))
        mem_mb, minutes = 100 * math.ceil(mem_mb / 100), 5 * math.ceil(seconds / 300)
        lines.append(f"  {entry}: {{resources: {{mem_mb: {mem_mb}, runtime: {minutes}}}}}")
    return lines
