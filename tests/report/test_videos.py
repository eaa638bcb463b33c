"""Which seed is filmed, what the film shows, and the notices of cells that have none."""

import imageio_ffmpeg
import pandas as pd
import pytest

from measured_envs import run_jobs
from seedbed.report import building
from seedbed.report.figures import registry
from seedbed.report.outputs import ReportFiles
from seedbed.report.videos import median_run, read_videos
from seedbed.runs.store import read_metrics

ENVS = """
import os
import gymnasium, numpy as np

class Blind(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1), gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.np_random.random(), False, False, {}

class Tiny(Blind):
    metadata = {"render_modes": ["rgb_array"]}

    def render(self):
        return np.ones((5, 7, 3))

class Aborts(Tiny):
    def render(self):
        os._exit(7)

for env in (Blind, Tiny, Aborts):
    gymnasium.register(f"{env.__name__}-v0", env, max_episode_steps=5)
"""
STUDY = """
seeds: 3
steps: 64
statistics: {resamples: 100}
evaluation: {points: 1, episodes: 2}
envs:
  Pole: {id: CartPole-v1, wrappers: [{uses: ClipReward, kwargs: {max_reward: 0.5}}]}
  Blind: {id: "filmed:Blind-v0"}
  Tiny: {id: "filmed:Tiny-v0"}
  Aborts: {id: "filmed:Aborts-v0"}
algorithms:
  ppo: {params: {num_steps: 20, num_envs: 1, num_minibatches: 1, update_epochs: 1}}
report: {videos: true}
"""


@pytest.mark.parametrize(
    ("scores", "seed"),
    [([5], 0), ([9, 1], 1), ([3, 9, 1], 0), ([4, 3, 2, 1], 2), ([7, None, 1], 2), ([None, 3], 0)],
)
def test_the_median_seed_is_never_the_best_of_several(scores, seed):
    status = ["diverged" if score is None else "completed" for score in scores]
    runs = pd.DataFrame({"seed": range(len(scores)), "score": scores, "status": status})
    assert median_run(runs).seed == seed


@pytest.mark.slow
def test_the_report_plays_the_median_seed_and_names_the_envs_that_cannot_render(
    project, monkeypatch
):
    project.write("filmed.py", ENVS)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr(registry, "KINDS", [])
    grid = project.study(STUDY).grid()
    assert run_jobs(grid)
    building.report_so_far(grid, project.reports)
    videos = {video.env: video for video in read_videos(ReportFiles(project.reports))}
    runs = project.table("runs").query("env == 'Pole'").sort_values(["score", "seed"])
    pole, path = videos["Pole"], project.reports / videos["Pole"].file
    assert pole.seed == runs.seed.iloc[1]
    last = read_metrics(project.folder / pole.run).eval[-1]
    assert pole.episode_return == last.returns[0]
    facts, *frames = imageio_ffmpeg.read_frames(str(path))
    assert len(frames) == last.lengths[0] + 1
    assert (facts["codec"], facts["fps"]) == ("h264", 50)
    assert frames[0] != frames[-1]
    _, first, *_ = imageio_ffmpeg.read_frames(str(project.reports / videos["Tiny"].file))
    assert first[0] > 250

    page = (project.reports / "report.html").read_text()
    assert page.count('src="data:video/mp4;base64,') == 2
    assert "No video of ppo on Blind: Blind-v0 has no render mode rgb_array." in page
    assert "No video of ppo on Aborts: the rendering process exited with code 7." in page
    filmed = path.stat().st_mtime_ns
    building.from_analysis("videos", ReportFiles(project.reports).analysis)
    assert path.stat().st_mtime_ns == filmed


@pytest.mark.slow
def test_the_video_is_of_the_policy_that_is_scored(project, monkeypatch):
    monkeypatch.setattr(registry, "KINDS", [])
    project.study(STUDY[: STUDY.index("  Pole")] + STUDY[STUDY.index("algorithms") :])
    project.edit("study.yaml", "envs:\n", "envs: {CartPole-v1: {scored_by: {policy: best}}}\n")
    project.edit("study.yaml", "{points: 1, episodes: 2}", "{points: 4, episodes: 1}")
    project.edit("study.yaml", "num_steps: 20", "num_steps: 8")
    grid = project.grid()
    assert run_jobs(grid)
    building.report_so_far(grid, project.reports)
    (video,) = read_videos(ReportFiles(project.reports))
    curve = read_metrics(project.folder / video.run).eval
    best = max(curve, key=lambda point: point.mean_return)
    assert best.mean_return > curve[-1].mean_return
    assert video.episode_return == best.mean_return
