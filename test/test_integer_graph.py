"""The 8-bit copy of a network, against the float graph that it was made from."""

from base64 import b64decode

import numpy as np
import onnx
import pytest

from perception_nodes.core.model_file import INTEGER_KEY, default_model
from perception_nodes.tasks import TASKS
from perception_nodes.training.export import export
from perception_nodes.training.integer.centring import centre
from perception_nodes.training.integer.rounding import MAX_DENSE_WEIGHT, rounded
from perception_nodes.training.integer.survey import maps_of
from perception_nodes.training.run import load_model

from helpers import scene


def integer_graph(path):
    return onnx.load_from_string(b64decode({e.key: e.value for e in onnx.load(path).metadata_props}[INTEGER_KEY]))


@pytest.mark.parametrize("seed", range(5))
def test_rounding_changes_a_layer_less_than_rounding_each_weight_alone(seed):
    rng = np.random.default_rng(seed)
    # Neighbouring channels and cells of a real map are much alike.
    patches = (rng.normal(size=(2000, 10)) @ rng.normal(size=(10, 72)) + rng.normal(2, 0.3, (2000, 72))) * 20
    weight, bias = rng.normal(size=(6, 72)), rng.normal(size=6)
    whole = rounded(weight.reshape(6, 8, 3, 3), bias, patches.reshape(-1, 8, 3, 3))
    exact, steps = patches @ weight.T + bias, whole.steps[:, None]
    ours = (patches @ whole.weight.reshape(6, -1).T + whole.bias) * whole.steps
    alone = patches @ ((weight / steps).round() * steps).T + bias
    assert np.abs(whole.weight).max() <= MAX_DENSE_WEIGHT
    assert np.abs(ours - exact).mean() < 0.5 * np.abs(alone - exact).mean()


def test_a_new_integer_graph_agrees_with_its_float_graph_on_other_pictures(tmp_path):
    network, card = load_model("lanes", default_model("lanes"))
    size, path = card.preprocessing.size, tmp_path / "model.onnx"
    network.source = None  # It is traced anew, as after `--start imagenet`.
    export(network, card, path, (scene("lanes", seed, size)[0] for seed in range(100, 108)))
    assert sum(node.op_type == "QLinearConv" for node in integer_graph(path).graph.node) > 30
    whole, exact = (
        TASKS["lanes"].detector(model=path, backend=b).backend for b in ("onnxruntime", "onnxruntime-float")
    )
    ours, theirs = whole(image := scene("lanes", size=size)[0]), exact(image)
    assert {name: each.shape for name, each in ours.items()} == {name: each.shape for name, each in theirs.items()}
    assert 0 < np.abs(ours["scores"] - theirs["scores"]).mean() < 0.01


def test_centring_takes_an_offset_out_of_each_map():
    def graph(bias):
        text = f"""<ir_version: 9, opset_import: ["": 18]> shifted (uint8[1, 1, 8, 3] image) => (float[1, 2, 8, 3] maps)
            <float[2, 1, 1, 1] weight = {{0.1, -0.1}}, float[2] bias = {{{bias}}}>
            {{ levels = Cast<to = 1>(image)  maps = Conv(levels, weight, bias) }}"""
        return onnx.parser.parse_model(text)

    whole, exact, pictures = graph("0.2, 0.4"), graph("0.0, 0.5"), [np.arange(24, dtype=np.uint8).reshape(1, 8, 3)]
    theirs = next(maps_of(exact, ["maps"], pictures))["maps"]
    centre(whole, "maps", theirs, pictures)
    assert next(maps_of(whole, ["maps"], pictures))["maps"] == pytest.approx(theirs, abs=1e-5)


def test_of_the_shipped_files_only_that_for_lanes_has_an_integer_graph(task):
    assert any(entry.key == INTEGER_KEY for entry in onnx.load(default_model(task)).metadata_props) == (task == "lanes")
