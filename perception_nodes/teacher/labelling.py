"""Asking the teacher about one picture."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, SKY, Array, Image, Mask, Size, size_of
from perception_nodes.core.images import resize
from perception_nodes.teacher import DINO
from perception_nodes.teacher.features import TOKENS, token_grid
from perception_nodes.teacher.heads import GUIDE_PIXELS
from perception_nodes.teacher.network import TeacherNetwork
from perception_nodes.training.acceleration import has_bfloat16, keep_freed_memory

MIN_CONFIDENCE = 0.75  # Below this probability a pixel gets no label.


@dataclass(frozen=True)
class Lesson:
    """What the teacher sees. The maps cover the whole picture, at a size of their own."""

    classes: Array  # These are the probabilities (row, column, class) of standing, sky, ground and own vehicle.
    log_nearness: Array  # This is the logarithm of inverse depth, up to a constant. It means nothing on sky.

    def space(self, size: Size, doubt: int = IGNORE, vehicle: int = IGNORE) -> Mask:
        """A label's `space` map, with these two values where the teacher is unsure and on the own vehicle."""
        classes = cv2.resize(self.classes, size)
        values = np.array([OBSTACLE, SKY, GROUND, vehicle], np.uint8)[classes.argmax(2)]
        return np.where(classes.max(2) >= MIN_CONFIDENCE, values, np.uint8(doubt))


class Teacher:
    def __init__(self, dino: str = DINO) -> None:
        """`dino` is a name on the Hugging Face hub, or a folder that holds a copy."""
        keep_freed_memory()
        self._bfloat16 = has_bfloat16(torch.device("cpu"))
        self._network = TeacherNetwork(dino)
        if self._bfloat16:
            self._network.features.to(torch.bfloat16)

    def __call__(self, image: Image, tokens: int = TOKENS) -> Lesson:
        return self.at(image, token_grid(size_of(image), tokens))

    @torch.inference_mode()
    def at(self, image: Image, grid: Size) -> Lesson:
        """Stretch the picture over this many columns and rows of tokens."""
        image = resize(image, (grid[0] * GUIDE_PIXELS, grid[1] * GUIDE_PIXELS))
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            classes, nearness = self._network(torch.tensor(image).permute(2, 0, 1)[None].float())
        return Lesson(classes[0].permute(1, 2, 0).contiguous().numpy(), nearness[0, 0].contiguous().numpy())
