"""A video of each cell's median seed, or a notice that says why it has none."""

import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, TypeAdapter

from seedbed.analysis.results import Analysis
from seedbed.errors import SeedbedError, described
from seedbed.files import write_atomically
from seedbed.processes import describe_exit
from seedbed.processes.children import Worker
from seedbed.report.outputs import ReportFiles
from seedbed.runs.store import read_metrics
from seedbed.study.spec import folder_name

TIMEOUT_S = 600


class Video(BaseModel):
    algorithm: str
    env: str
    seed: int | None = None
    n: int = 0
    """The runs that the median is of."""
    run: str = ""
    weights_digest: str | None = None
    step: int | None = None
    """Of the best policy, where that is what is scored."""
    file: str = ""
    """Within the report's folder; empty if there is a notice instead."""
    episode_return: float | None = None
    is_cut: bool = False
    notice: str = ""


_INDEX = TypeAdapter(list[Video])


def read_videos(files: ReportFiles) -> list[Video]:
    return _INDEX.validate_json(files.video_index.read_bytes())


def median_run(runs: pd.DataFrame) -> pd.Series:
    """The lower of two in the middle, so never the best of several. Diverged runs rank last."""
    ranked = runs.assign(completed=runs.status == "completed")
    return ranked.sort_values(["completed", "score", "seed"]).iloc[(len(runs) - 1) // 2]


def write_videos(analysis: Analysis, files: ReportFiles) -> None:
    specs = {(cell.label, cell.env): cell.spec for cell in analysis.grid.cells}
    runs, videos = analysis.runs[analysis.runs.status.isin(["completed", "diverged"])], []
    for (label, env), own in runs.groupby(["algorithm", "env"], sort=False):
        video, run, spec = Video(algorithm=label, env=env), median_run(own), specs.get((label, env))
        if not spec or spec.command:
            video.notice = "Seedbed has no policy of a command or an import"
        else:
            video.seed, video.n, video.run = int(run.seed), len(own), run.path
            if run.status == "diverged":
                video.notice = f"its median seed, {run.seed}, diverged and left no policy"
            else:
                video.weights_digest = read_metrics(Path(run.path)).weights_digest
                video.step = int(run.best_step) if pd.notna(run.get("best_step")) else None
                video = _filmed(video, files.folder)
        videos.append(video)
    kept = {files.folder / video.file for video in videos}
    for old in files.video_index.parent.glob("*/*.mp4"):
        if old not in kept:
            old.unlink()
            old.with_suffix(".json").unlink(missing_ok=True)
    write_atomically(files.video_index, _INDEX.dump_json(videos, indent=1))


def notices(videos: list[Video]) -> list[str]:
    return [f"No video of {x.algorithm} on {x.env}: {x.notice}." for x in videos if x.notice]


def _filmed(wanted: Video, folder: Path) -> Video:
    """In another process, since a graphics library that finds no device may abort."""
    file = f"videos/{folder_name(wanted.algorithm)}/{folder_name(wanted.env)}.mp4"
    path, record = folder / file, (folder / file).with_suffix(".json")
    with suppress(OSError, ValueError):
        old = Video.model_validate_json(record.read_bytes())
        if path.exists() and all(
            getattr(old, x) == getattr(wanted, x) for x in ("run", "weights_digest", "step")
        ):
            return old.model_copy(update={"n": wanted.n})
    path.parent.mkdir(parents=True, exist_ok=True)
    from seedbed.report.filming import film

    def work(connection: Connection) -> None:
        try:
            total, is_cut = film(Path(wanted.run), wanted.seed or 0, wanted.step, path)
            connection.send({"file": file, "episode_return": total, "is_cut": is_cut})
        except SeedbedError as error:
            connection.send({"notice": str(error)})
        except Exception as error:
            traceback.print_exc()
            why = described(error).splitlines()[0][:300]
            connection.send({"notice": f"rendering failed with {why}"})

    record.unlink(missing_ok=True)
    worker = Worker("video", work)
    if (code := worker.wait(TIMEOUT_S)) == 0:
        video = wanted.model_copy(update=worker.receive())
    else:
        worker.kill()
        how = f"took over {TIMEOUT_S // 60} minutes" if code is None else describe_exit(code)
        video = wanted.model_copy(update={"notice": f"the rendering process {how}"})
    if video.notice:
        path.unlink(missing_ok=True)
    else:
        write_atomically(record, video.model_dump_json())
    return video
