"""The teacher as one torch module."""

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.model_file import WEIGHTS
from perception_nodes.teacher import DINO
from perception_nodes.teacher.features import PATCH_PIXELS, Features
from perception_nodes.teacher.heads import GUIDE_PIXELS, Heads

HEADS = WEIGHTS / "teacher.safetensors"
CREDIT = f"a teacher on {DINO}"  # This goes into the card of a model that holds it or has learned from it.


class TeacherNetwork(nn.Module):
    def __init__(self, dino: str = DINO) -> None:
        super().__init__()
        self.features, self.heads = Features(dino), Heads()
        self.heads.load_state_dict(load_file(HEADS))
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Class probabilities and log nearness, each (batch, map, row, column) at a quarter of the pictures' size.

        `images` are BGR (batch, colour, row, column; 0 to 255), with sides that GUIDE_PIXELS divides.
        """
        logits, nearness = self.heads(self.features(to_patches(images)), images)
        return logits.float().softmax(1), nearness.float()


def to_patches(images: Tensor) -> Tensor:
    """Shrink the heads' pictures so that each of their tokens is one of DINOv2's patches."""
    size = [side // GUIDE_PIXELS * PATCH_PIXELS for side in images.shape[2:]]
    return functional.interpolate(images, size, mode="bilinear")
