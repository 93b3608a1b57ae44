"""The benchmark runs and accounts for its time. No speed is asserted."""

import sys
from types import SimpleNamespace

import pytest

from perception_nodes import LaneDetector
from perception_nodes.benchmark import library
from perception_nodes.cli.main import main
from perception_nodes.core import stopwatch
from perception_nodes.core.backends import OnnxBackend
from perception_nodes.core.images import resize
from perception_nodes.lanes.result import LaneResult

from helpers import scene

QUICK = ["bench", "--task", "lanes", "--size", "640x480", "--rounds", "1"]


@pytest.fixture(autouse=True)
def quick_yardstick(monkeypatch):
    monkeypatch.setattr("perception_nodes.benchmark.baselines.yardstick", lambda: 100.0)


def test_every_output_is_timed(task):
    timings = library.time_library(task, "onnxruntime", library.pictures(task, (640, 480))[:3], 1)
    assert {"mask", "overlay", "scan" if task == "edges" else "metres"} <= timings.keys()


def test_time_is_booked_to_the_stage_that_took_it(monkeypatch):
    """The clock moves only inside one function of each stage, and by another amount in each."""
    clock, detector = SimpleNamespace(now=0.0), LaneDetector()

    def taking(seconds, function):
        def slow(*arguments):
            clock.now += seconds
            return function(*arguments)

        return slow

    for module in stopwatch, library:
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr("perception_nodes.core.detector.resize", taking(1, resize))
    monkeypatch.setattr(OnnxBackend, "__call__", taking(2, OnnxBackend.__call__))
    monkeypatch.setattr(LaneDetector, "_interpret", taking(4, LaneDetector._interpret))
    monkeypatch.setattr(LaneResult, "to_json", taking(8, LaneResult.to_json))
    timings = library.time_result(detector, [scene("lanes")[0]])
    # The task's network and the cover network each run once.
    assert timings == {"prepare": [1000], "network": [2 * 2000], "geometry": [4000], "result": [17000]}


def test_the_geometry_copes_with_noise(task, monkeypatch):
    monkeypatch.setattr(library, "SEEDS", library.SEEDS[:10])
    timings = library.time_hard_inputs(task, "onnxruntime", (640, 360), 1)
    assert len(timings["noise as maps, geometry"]) == 10
    assert ("yard" in timings) == (task == "rail")


def test_each_interface_is_timed(capsys):
    assert main([*QUICK, "--cli", "--replay", "--start", "--together"]) == 0
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split()[2].rstrip(";") for row in rows] == ["detect", "detect", "bag", "start", "together", "together"]
    assert all(float(row.split()[-3]) > 0 for row in rows[:4])


def test_a_part_without_its_packages_is_an_error_only_if_asked_for(capsys, monkeypatch):
    monkeypatch.delattr("perception_nodes.ros.harness.timing", raising=False)
    for name in "perception_nodes.ros.harness.timing", "torch":
        monkeypatch.setitem(sys.modules, name, None)
    assert main([*QUICK, "--node"]) == 2
    assert main(QUICK) == 0
    assert capsys.readouterr().out.count("is left out") == 5
