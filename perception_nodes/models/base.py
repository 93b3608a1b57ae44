"""What training, export and the torch back end expect of a network."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from perception_nodes.core.model_file import Card, Preprocessing
from perception_nodes.models.mobilenet import Backbone

Batch = Mapping[str, Tensor]


class BaseNetwork(nn.Module):
    """`forward` takes BGR pictures and returns the maps in `outputs`; the constructor takes a preset."""

    presets: ClassVar[dict[str, dict[str, Any]]]
    outputs: tuple[str, ...]
    preprocessing: Preprocessing
    encoder: Backbone
    suits_integers: ClassVar[bool] = False  # In 8 bits most networks miss more faint things, such as wires.
    source: tuple[Card, bytes] | None = None  # A network that was loaded keeps its model file's card and content.

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        """Named terms, which training adds up."""
        raise NotImplementedError
