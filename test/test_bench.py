"""The benchmark runs and accounts for its time. No speed is asserted."""

import sys

import numpy as np
import pytest

from perception_nodes.cli.main import main
from perception_nodes.evaluation import benchmark

QUICK = ["bench", "--task", "lanes", "--size", "640x480", "--rounds", "1"]


@pytest.fixture(autouse=True)
def quick_yardstick(monkeypatch):
    monkeypatch.setattr("perception_nodes.evaluation.benchmark_baselines.yardstick", lambda: 100.0)


def test_the_stages_add_up_to_the_result(task):
    timings = benchmark.time_library(task, "onnxruntime", benchmark.pictures(task, (640, 480))[:3], 1)
    stages = np.array([timings[name] for name in ("prepare", "network", "geometry")])
    assert stages.sum(axis=0) == pytest.approx(timings["result"])
    assert (np.median(stages, axis=1) > 0).all()
    assert {"mask", "overlay", "scan" if task == "edges" else "metres"} <= timings.keys()


def test_the_geometry_copes_with_noise(task, monkeypatch):
    monkeypatch.setattr(benchmark, "SEEDS", benchmark.SEEDS[:10])
    timings = benchmark.time_hard_inputs(task, "onnxruntime", (640, 360), 1)
    assert len(timings["noise as maps, geometry"]) == 10
    assert ("yard" in timings) == (task == "rail")


def test_each_interface_is_timed(capsys):
    assert main([*QUICK, "--cli", "--replay", "--start", "--together"]) == 0
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split()[2].rstrip(";") for row in rows] == ["detect", "detect", "bag", "start", "together", "together"]
    assert all(float(row.split()[-3]) > 0 for row in rows[:4])


def test_a_part_without_its_packages_is_an_error_only_if_asked_for(capsys, monkeypatch):
    for name in "perception_nodes.ros.timing", "torch":
        monkeypatch.setitem(sys.modules, name, None)
    assert main([*QUICK, "--node"]) == 2
    assert main(QUICK) == 0
    assert capsys.readouterr().out.count("is left out") == 5
