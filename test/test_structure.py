"""Imports point inward, and generated files are current."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import yaml

from perception_nodes.ros.nodes import NODES
from perception_nodes.tasks import TASKS

from write_reference import reference

ROOT = Path(__file__).parents[1]
INNER = {"core", "data", "models", "task"}
OUTER = {*INNER, *TASKS, "tasks", "io"}
MAY_USE = {
    "core": {"core"},
    "data": {"core", "data"},
    "models": {"core", "models"},
    "io": {"core", "data", "io"},
    **{task: {*INNER, task} for task in TASKS},
    "evaluation": {*OUTER, "evaluation"},
    "training": {*OUTER, "evaluation", "training", "teacher"},
    "teacher": {*OUTER, "evaluation", "training", "teacher"},
    "benchmark": {*OUTER, "benchmark"},
    "ros": {*OUTER, "benchmark", "evaluation", "ros", "msg"},
}
# The first is in `core` because the manual shows it there, and the second opens the torch back end on demand.
EXCEPTIONS = {"core/labels.py": {"data"}, "core/backends.py": {"models"}}
OFFLINE = {"benchmark", "cli", "data", "evaluation", "harness", "io", "model", "models", "teacher", "training"}
OFFLINE |= {"labels", "matching", "metrics"}


def imports():
    for path in (ROOT / "perception_nodes").glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path.relative_to(ROOT / "perception_nodes"), (prefix + alias.name).split(".")


def test_imports_point_inward():
    found = list(imports())
    assert len(found) > 300
    for path, name in found:
        folder = path.parts[0]
        if name[0] == "perception_nodes" and folder != "cli":
            assert name[1] in MAY_USE[folder] | EXCEPTIONS.get(str(path), set()), f"{path} imports {name}"
        if name[0] == "rclpy" or name[0].endswith(("_msgs", "_interfaces")):
            assert folder == "ros", f"{path} imports {name}"
        if name[0] == "torch":
            assert {"benchmark", "model", "models", "teacher", "training"} & {*path.parts}, f"{path} imports torch"
        assert name[0] != "unittest", f"{path} imports {name}"


def loaded_after(code):
    script = f"import sys, numpy\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_detecting_needs_neither_ros_nor_torch():
    loaded = loaded_after(
        "import perception_nodes as p\n"
        "for kind in (p.LaneDetector, p.EdgeDetector, p.RailDetector):\n"
        "    kind()(numpy.random.default_rng(0).integers(0, 255, (90, 160, 3), 'uint8')).mask()"
    )
    assert "onnxruntime" in loaded
    assert not loaded & {"rclpy", "torch", "scipy", "rosbags"}


def test_a_node_loads_no_training_label_or_scoring_code():
    loaded = loaded_after(
        "import rclpy\nfrom perception_nodes.ros.nodes import NODES\nrclpy.init()\n"
        "for kind in NODES.values():\n    node = kind(); node.trigger_configure(); assert not node.failure"
    )
    assert not loaded & {"torch", "scipy", "rosbags"}
    ours = [name for name in loaded if name.startswith("perception_nodes.")]
    assert "perception_nodes.rail.safe_area" in ours
    assert [name for name in ours if OFFLINE & {*name.split(".")}] == []


def test_parameter_files_and_tables_are_current():
    for path, text in reference().items():
        assert path.read_text() == text, "run tools/write_reference.py"


def test_rviz_views_show_the_nodes_topics(task):
    displays = yaml.safe_load((ROOT / f"config/{task}.rviz").read_text())["Visualization Manager"]["Displays"]
    name = NODES[task].default_name
    assert {d["Topic"]["Value"] for d in displays if "Topic" in d} == {f"{name}/overlay", f"{name}/markers"}


def test_onnx_runtime_leaves_nothing_in_an_empty_home(tmp_path):
    """With its telemetry on, it stores a device id there. Every way of ours to it leads through the package."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    script = (
        "from perception_nodes import LaneDetector; import numpy; LaneDetector()(numpy.eye(99, dtype='uint8') * 200)"
    )
    subprocess.run([sys.executable, "-c", script], env=environment | {"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
