"""The benchmark's baselines do the same work as we do. These tests need the `benchmark` extra."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("torchvision"), reason="needs PyTorch"),
]


def run(*arguments):
    """In another process, which keeps PyTorch out of the other tests."""
    line = [sys.executable, "-m", *arguments]
    done = subprocess.run(line, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_three_steps_end_where_pytorch_ends():
    lines = run("benchmarks.parity", "--backbone=resnet18").splitlines()
    errors = dict(line.strip().rsplit(maxsplit=1) for line in lines if line.startswith("  "))
    assert {"params of backbone", "statistics of backbone", "params of ssl_predictor"} < set(errors)
    assert all(float(error) < 1e-6 for error in errors.values())


def test_the_command_prints_a_line_for_each_side():
    small = ["--images=20", "--width=32", "--steps=20", "--baseline-steps=10", "--tasks=1"]
    output = run("benchmarks", "cached:dance", "--sides", "ours", "official", *small)
    rows = [line.replace("|", " ").split() for line in output.splitlines() if "dance" in line]
    assert [row[1] for row in rows] == ["ours", "official"]
    assert rows[1][3].endswith("×")
