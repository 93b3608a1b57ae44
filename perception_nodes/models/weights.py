"""From a model file back to a torch network."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.model_file import CARD_KEY, Card, read_model
from perception_nodes.models.base import BaseNetwork

TEACHER_PRESET = "teacher"  # This marks the card of a file from `perception teacher`.


def load_network(path: Path, task: str, kind: type[BaseNetwork]) -> tuple[BaseNetwork, Card]:
    """The graph's initialisers keep torch's names, so one copy of the weights serves both."""
    model = onnx.load_from_string(content := read_model(path))
    card = Card.from_json({entry.key: entry.value for entry in model.metadata_props}[CARD_KEY], path, task)
    if card.preset == TEACHER_PRESET:
        raise PerceptionError(f"{path}: holds the teacher, which torch can neither train nor run; name its small model")
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    network = kind(**card.network)
    network.load_state_dict(
        {
            name: torch.tensor(numpy_helper.to_array(stored[name])) if value.is_floating_point() else value
            for name, value in network.state_dict().items()
        }
    )
    network.source = card, content
    return network.eval(), card
