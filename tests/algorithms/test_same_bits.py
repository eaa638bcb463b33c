"""The built-ins give the same bits on every x86-64 CPU with AVX2 and FMA.

After a change that is meant to alter the rounding, run this file as a script to record the digests.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from seedbed.study.spec import digest_of
from seedbed.training import arithmetic
from small_tasks import finish, grid_for, outcome, trainer_for

RECORDED = Path(__file__).with_name("same_bits.json")
# These widths meet every shape of tile, and the depth of 300 is summed in two blocks.
REPLAY = {"learning_starts": 100, "batch_size": 37, "hidden_sizes": [300, 84], "num_envs": 2}
CASES = {
    "ppo CartPole-v1": (2048, {}),
    "ppo Acrobot-v1": (1024, {}),
    "ppo Pendulum-v1": (600, {"num_steps": 300, "num_minibatches": 4, "ent_coef": 0.01}),
    "a2c MountainCar-v0": (2000, {"normalize_observations": True}),
    "a2c MountainCarContinuous-v0": (400, {}),
    "a3c CartPole-v1": (200, {"num_workers": 2, "asynchronous": False}),
    "dqn CartPole-v1": (700, REPLAY | {"double_q": True, "max_grad_norm": 1}),
    "sac Pendulum-v1": (140, REPLAY),
    "td3 Pendulum-v1": (140, REPLAY),
    "ddpg Pendulum-v1": (140, REPLAY),
}
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
only_if_promised = pytest.mark.skipif(
    not arithmetic.is_portable(grid_for("ppo", "CartPole-v1").cells[0].spec),
    reason="this CPU is no x86-64 with AVX2 and FMA",
)


def trained(case):
    steps, params = CASES[case]
    return finish(trainer_for(*case.split(), [1], steps=steps, params=params))[0]


def digest(metrics):
    return digest_of(outcome(metrics))


def in_another_process(variables, *arguments):
    environment = os.environ | variables | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@only_if_promised
@pytest.mark.parametrize("case", CASES)
def test_this_cpu_gives_the_recorded_bits(case):
    metrics = trained(case)
    assert metrics.provenance["portable"]
    assert digest(metrics) == json.loads(RECORDED.read_text())[case]


@pytest.mark.slow
@only_if_promised
def test_libraries_that_are_held_to_avx2_give_the_unrestricted_bits():
    digests, kernels = json.loads(in_another_process(AVX2, __file__, "--print"))
    assert (kernels["numba"], kernels["torch"]) == ("haswell", "AVX2")
    assert not {"X86_V4", "AVX512F", "AVX512_SKX"} & set(kernels["numpy"].split())
    assert digests == {case: digest(trained(case)) for case in CASES}


@pytest.mark.slow
def test_a_cpu_without_wide_vectors_or_fma_computes_correctly():
    tests = Path(__file__).parents[1] / "kernels/test_arithmetic.py"
    plainest = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert " passed" in in_another_process(plainest, "-m", "pytest", "--noconftest", tests)


@pytest.mark.parametrize(
    "study",
    [{"params": {"lstm_size": 4}}, {"backend": "gymnasium"}],
    ids=["lstm", "gymnasium"],
)
def test_nothing_is_promised_where_other_libraries_compute(study):
    assert not arithmetic.is_portable(grid_for("ppo", "CartPole-v1", **study).cells[0].spec)


if __name__ == "__main__":
    runs = {case: trained(case) for case in CASES}
    found = {case: digest(metrics) for case, metrics in runs.items()}
    if "--print" in sys.argv:
        print(json.dumps([found, runs["ppo CartPole-v1"].provenance["kernels"]]))
    else:
        RECORDED.write_text(json.dumps(found, indent=2) + "\n")
