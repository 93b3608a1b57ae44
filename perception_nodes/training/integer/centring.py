"""Taking the mean error out of an integer graph's last layer."""

from collections.abc import Sequence

import numpy as np
import onnx

from perception_nodes.core.arrays import Array, Image
from perception_nodes.training.integer.survey import maps_of

DECISIVE_LOGIT = 2.0  # Thresholds lie within this of zero, so only there does an error change a result.


def centre(whole: onnx.ModelProto, name: str, theirs: Array, pictures: Sequence[Image]) -> None:
    """Each layer is right on average, but ReLUs turn noise into an offset, which widens or narrows every area.

    `theirs` is what the float graph gives for the tensor `name` on these pictures.
    """
    ours = np.concatenate([maps[name] for maps in maps_of(whole, [name], pictures)])
    decisive, cells = np.abs(ours + theirs) / 2 < DECISIVE_LOGIT, (0, 2, 3)
    offsets = ((theirs - ours) * decisive).sum(cells) / np.maximum(decisive.sum(cells), 1)
    index, writer = next((index, node) for index, node in enumerate(whole.graph.node) if name in node.output)
    writer.output[0] = "uncentred"
    whole.graph.initializer.append(onnx.numpy_helper.from_array(offsets.astype(np.float32)[:, None, None], "offsets"))
    whole.graph.node.insert(index + 1, onnx.helper.make_node("Add", ["uncentred", "offsets"], [name]))
