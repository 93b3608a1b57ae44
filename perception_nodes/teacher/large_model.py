"""A task's large model: its small network, with outputs that the teacher corrects."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from perception_nodes.core.arrays import OBSTACLE, Image, Size, size_of
from perception_nodes.core.backends import Backend, Outputs
from perception_nodes.core.ground_detector import GroundSettings
from perception_nodes.core.model_file import Card, Preprocessing
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.core.result import Result
from perception_nodes.data.labelme import Shape
from perception_nodes.models.base import BaseNetwork
from perception_nodes.models.weights import TEACHER_PRESET
from perception_nodes.tasks import TASKS
from perception_nodes.teacher.heads import GUIDE_PIXELS
from perception_nodes.teacher.labelling import Lesson, Teacher
from perception_nodes.teacher.network import CREDIT, TeacherNetwork
from perception_nodes.teacher.subjects import SUBJECTS
from perception_nodes.training.export import export

# Where a network's input is a stretched picture, the teacher sees it over this many tokens, as wide as most cameras.
WIDE_GRID = (36, 20)
MIN_OBSTACLE_SHARE = 2e-4  # An obstacle that covers less of the picture is not drawn.


def _grid(preprocessing: Preprocessing, size: Size) -> Size:
    return (size[0] // GUIDE_PIXELS, size[1] // GUIDE_PIXELS) if preprocessing.keep_aspect else WIDE_GRID


def _whole_inputs(card: Card) -> Card:
    """The teacher sees a part of a picture over as many tokens as a whole one, so a part would save nothing."""
    return replace(card, preprocessing=replace(card.preprocessing, part_size=None))


class LargeNetwork(BaseNetwork):
    """It has the input and the outputs of the small network inside it, so every detector can run it."""

    def __init__(self, task: str, small: BaseNetwork, teacher: TeacherNetwork) -> None:
        super().__init__()
        self.small, self.teacher, self.correct = small, teacher, SUBJECTS[task].correct
        self.outputs, self.preprocessing = small.outputs, small.preprocessing

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        columns, rows = _grid(self.preprocessing, (images.shape[2], images.shape[1]))
        size = rows * GUIDE_PIXELS, columns * GUIDE_PIXELS
        seen = self.teacher(functional.interpolate(images.permute(0, 3, 1, 2).float(), size, mode="bilinear"))
        outputs = self.correct(dict(zip(self.outputs, self.small(images), strict=True)), *seen)
        return tuple(outputs[name] for name in self.outputs)


def build(small: BaseNetwork, card: Card, dino: str, out: Path) -> None:
    """Write the large model as one model file."""
    large = LargeNetwork(card.task, small, TeacherNetwork(dino))
    export(large, replace(_whole_inputs(card), preset=TEACHER_PRESET).crediting([CREDIT]), out)


class TaughtDetector:
    """The large model without its file, which saves the export and lets the teacher run in bfloat16."""

    def __init__(self, task: str, settings: dict[str, Any], dino: str) -> None:
        self._task, self._detector, self._teacher = task, TASKS[task].detector(**settings), Teacher(dino)
        self._backend = _TaughtBackend(self._detector.backend, self._teacher)
        self._detector.backend = self._backend

    def __call__(self, image: Image) -> tuple[Result, Lesson]:
        self._backend.lessons.clear()
        result = self._detector(image)
        # A detector's first look is at the whole picture, unless that is blind or a bonnet is cropped from it.
        settings, lessons = self._detector.settings, self._backend.lessons
        cropped = isinstance(settings, GroundSettings) and settings.bonnet_share > 0
        return result, lessons[0] if lessons and not cropped else self._teacher(image)

    def draw(self, image: Image) -> tuple[Result, list[Shape]]:
        """The result, and its LabelMe shapes with whatever stands between its lines."""
        result, lesson = self(image)
        shapes = TASKS[self._task].offline().shapes_of(result)
        if shapes and SUBJECTS[self._task].on_ground:
            hull = cv2.convexHull(np.concatenate([shape.points for shape in shapes]).astype(np.float32))
            standing = polygon_mask(hull[:, 0], result.size) & (lesson.space(result.size) == OBSTACLE)
            outlines = cv2.findContours(standing.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            large = [each for each in outlines if cv2.contourArea(each) >= MIN_OBSTACLE_SHARE * standing.size]
            shapes += [Shape("obstacle", each[:, 0].astype(float), closed=True) for each in large]
        return result, shapes


class _TaughtBackend:
    def __init__(self, small: Backend, teacher: Teacher) -> None:
        self.card, self.lessons, self._small, self._teacher = _whole_inputs(small.card), list[Lesson](), small, teacher

    def __call__(self, image: Image) -> Outputs:
        lesson = self._teacher.at(image, _grid(self.card.preprocessing, size_of(image)))
        self.lessons.append(lesson)
        if self.card.preset == TEACHER_PRESET:  # Its outputs are corrected already.
            return self._small(image)
        classes, nearness = torch.tensor(lesson.classes).permute(2, 0, 1), torch.tensor(lesson.log_nearness)
        outputs = {name: torch.tensor(maps)[None] for name, maps in self._small(image).items()}
        corrected = SUBJECTS[self.card.task].correct(outputs, classes[None], nearness[None, None])
        return {name: maps[0].contiguous().numpy() for name, maps in corrected.items()}
