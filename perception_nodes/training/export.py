"""From a torch network to a model file."""

import copy
import logging
import warnings
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from onnxscript.optimizer import fold_constants, remove_unused_nodes

from perception_nodes.core.arrays import Image
from perception_nodes.core.files import replacing
from perception_nodes.core.model_file import CARD_KEY, INTEGER_KEY, SEAL_KEY, Card, seal
from perception_nodes.models.base import BaseNetwork
from perception_nodes.models.mobilenet import MobileEncoder
from perception_nodes.training.integer.rewriting import in_integers


def export(network: BaseNetwork, card: Card, path: Path, pictures: Iterable[Image] | None = None) -> None:
    """Given `pictures` like those that the network will see, a mobile network may get an integer graph too."""
    model = _refilled(network, card) or _traced(network, card)
    entries = {CARD_KEY: card.to_json()}
    if pictures is not None and network.suits_integers and isinstance(network.encoder, MobileEncoder):
        entries[INTEGER_KEY] = b64encode(in_integers(model, pictures).SerializeToString()).decode()
    onnx.helper.set_model_props(model, entries)
    # Protobuf merges concatenated messages, so this entry is valid ONNX and ends the file.
    trailer = onnx.ModelProto(metadata_props=[onnx.StringStringEntryProto(key=SEAL_KEY, value="0" * 64)])
    with replacing(path) as draft:
        draft.write_bytes(seal(model.SerializeToString() + trailer.SerializeToString()))


def _refilled(network: BaseNetwork, card: Card) -> onnx.ModelProto | None:
    """The graph that the network was loaded from, with its present weights. Tracing takes up to 20 s."""
    if not network.source:
        return None
    old, content = network.source
    if (old.network, old.preprocessing) != (card.network, card.preprocessing):
        return None
    model, weights = onnx.load_from_string(content), network.state_dict()
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].cpu().contiguous().numpy(), tensor.name))
    model.ClearField("metadata_props")
    return model


def _traced(network: BaseNetwork, card: Card) -> onnx.ModelProto:
    network = copy.deepcopy(network).cpu().eval()
    network = network.to(memory_format=torch.contiguous_format)
    width, height = card.preprocessing.size
    free_sides = {1: 32 * torch.export.Dim("rows", min=2), 2: 32 * torch.export.Dim("columns", min=2)}
    for library in "torch.onnx", "onnxscript":
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporter warns about torch's own internals.
        program = torch.onnx.export(
            network,
            (torch.zeros(1, height, width, 3, dtype=torch.uint8),),
            input_names=["image"],
            output_names=list(network.outputs),
            dynamic_shapes=(free_sides,) if card.preprocessing.keep_aspect or card.preprocessing.part_size else None,
            opset_version=18,
            dynamo=True,
            # Optimising would fold batch norm into the weights, and they could not be fine-tuned.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # Fold all else, or ONNX Runtime would not recognise the layers that it has fast kernels for.
    weights = network.state_dict().keys()
    fold_constants(
        program.model,
        onnx_shape_inference=True,
        should_fold=lambda node: False if any(value and value.name in weights for value in node.inputs) else None,
    )
    remove_unused_nodes(program.model)
    model = program.model_proto
    # The exporter notes source paths and stack traces on everything.
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model
