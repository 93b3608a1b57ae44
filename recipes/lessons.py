"""What the teacher says of a real picture. It is asked once, and its answer is kept under the picture's hash."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from perception_nodes.core.arrays import Array, Image, size_of
from perception_nodes.core.files import replacing
from perception_nodes.core.images import resize
from perception_nodes.teacher.features import MAX_DEVIATIONS, WIDTH, token_grid
from perception_nodes.teacher.heads import GUIDE_PIXELS
from perception_nodes.teacher.network import TeacherNetwork, to_patches

ANSWERS = "answers"  # This is the name of the folder, among the prepared data.
TOKENS = 350
FEATURE_STEP = MAX_DEVIATIONS / 127  # A kept feature is a whole number of these steps.

teacher = cache(TeacherNetwork)


class Answer(NamedTuple):
    classes: Array  # These are probabilities from 0 to 255 (row, column, class).
    log_nearness: Array
    features: Array  # These are DINOv2's last layer (channel, row, column), in FEATURE_STEP.


def answer(image: Image, folder: Path) -> Answer:
    kept = folder / f"{hashlib.sha256(image.tobytes()).hexdigest()[:24]}.npz"
    if not kept.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(kept) as draft, draft.open("wb") as file:
            np.savez(file, **_ask(image)._asdict())
    with np.load(kept) as stored:
        return Answer(**stored)


@torch.no_grad()
def _ask(image: Image) -> Answer:
    columns, rows = token_grid(size_of(image), TOKENS)
    images = torch.tensor(resize(image, (columns * GUIDE_PIXELS, rows * GUIDE_PIXELS))).permute(2, 0, 1)[None].float()
    features = teacher().features(to_patches(images))
    logits, nearness = teacher().heads(features, images)
    classes = (255 * logits[0].softmax(0)).round().byte().permute(1, 2, 0).contiguous()
    return Answer(classes.numpy(), nearness[0, 0].numpy(), (features[0, -WIDTH:] / FEATURE_STEP).round().char().numpy())
