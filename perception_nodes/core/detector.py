"""The path that every frame takes: prepare, network, geometry."""

import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.backends import open_backend
from perception_nodes.core.images import as_bgr, resize
from perception_nodes.core.quality import blindness
from perception_nodes.core.result import Result, Status
from perception_nodes.core.settings import ModelSettings

R = TypeVar("R", bound=Result)
S = TypeVar("S", bound=ModelSettings)
MAX_GAP = 1.0  # seconds between two frames of one sequence


class Detector(ABC, Generic[S, R]):
    """Keyword arguments are the task's settings. A detector serves one camera, on one thread."""

    task: ClassVar[str]
    settings_type: type[S]
    result_type: type[R]

    def __init__(self, **settings: Any) -> None:
        given = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in settings.items()}
        self.settings: S = self.settings_type(**given)
        self.backend = open_backend(self.task, self.settings_type.__module__.rpartition(".")[0], self.settings)
        self._previous: tuple[float, Size] | None = None
        self._elapsed = 0.0  # seconds since the previous frame of the sequence
        self._forget()

    def __call__(self, image: Array, stamp: float | None = None) -> R:
        """Detect in a uint8 BGR, BGRA or grey picture.

        Frames with a `stamp`, in seconds, form a sequence; a frame without one stands alone.
        """
        image = as_bgr(image)
        size = size_of(image)
        small = resize(image, self.backend.card.preprocessing.input_size(size))
        if reason := blindness(small):
            return self.nothing(size, "blind", reason)
        previous, self._previous = self._previous, None if stamp is None else (stamp, size)
        if stamp is None or previous is None or previous[1] != size or not 0 <= stamp - previous[0] <= MAX_GAP:
            self._forget()
        else:
            self._elapsed = stamp - previous[0]
        return self._interpret(self.backend(small), image, small)

    def nothing(self, size: Size, status: Status, reason: str) -> R:
        """The result when there is no usable picture. What follows starts a new sequence."""
        self._previous = None
        return self.result_type(*size, status, reason)

    @abstractmethod
    def _interpret(self, maps: list[Array], image: Image, small: Image) -> R:
        """`small` is the picture as the network saw it."""

    def _forget(self) -> None:
        """Drop what earlier frames showed."""
