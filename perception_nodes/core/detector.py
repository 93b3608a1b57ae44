"""The path that every frame takes: decode, prepare, network, geometry and safe-area rules."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Generic, TypeVar

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.backends import NetworkType, Outputs, open_backend
from perception_nodes.core.errors import BadFrameError, PerceptionError
from perception_nodes.core.images import as_bgr, resize
from perception_nodes.core.limit import Limit
from perception_nodes.core.quality import blindness
from perception_nodes.core.result import Result, Status
from perception_nodes.core.sequence import continues
from perception_nodes.core.settings import ModelSettings
from perception_nodes.core.stopwatch import Stopwatch
from perception_nodes.core.unseen import Unseen, UnseenFinder

R = TypeVar("R", bound=Result)
S = TypeVar("S", bound=ModelSettings)


@dataclass(frozen=True)
class Frame:
    """A usable picture, and what the network made of it."""

    image: Image
    small: Image  # This is the picture as the network saw it.
    outputs: Outputs
    unseen: Unseen
    stamp: float | None
    is_first: bool  # It begins a sequence, or stands alone.
    elapsed: float  # The previous frame of the sequence came this many seconds earlier; 0 for the first.

    @property
    def size(self) -> Size:
        return size_of(self.image)


class Detector(ABC, Generic[S, R]):
    """Keyword arguments are the task's settings. A detector serves one camera, on one thread."""

    task: ClassVar[str]
    settings_type: type[S]
    result_type: type[R]

    def __init__(self, **settings: Any) -> None:
        known = [definition.name for definition in fields(self.settings_type)]
        for name in settings.keys() - known:
            raise PerceptionError(f"{name} is not a setting of {self.task}; it has {', '.join(known)}")
        given = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in settings.items()}
        self.settings: S = self.settings_type(**given)
        self.backend = open_backend(self.task, self.settings, self.network_type)
        self._find_unseen = UnseenFinder()
        self.stopwatch = Stopwatch()  # It holds the stage times of the latest frame.
        self._previous: tuple[float, Size] | None = None

    def __call__(self, image: Array, stamp: float | None = None) -> R:
        """Detect in a uint8 BGR, BGRA or grey picture.

        Frames with a `stamp`, in seconds, form a sequence; a frame without one stands alone.
        """
        return self._detect(image, stamp, self._interpret)

    def decode_and_detect(
        self,
        decode: Callable[[], Image],
        stamp: float | None,
        detect: Callable[[Image, float | None], R] | None = None,
        last_size: Size = (0, 0),
    ) -> tuple[Image | None, R]:
        """A frame's picture and its result. One that cannot be decoded has no picture, and a result of `last_size`.

        `detect` stands in for the plain call where the detector needs more than the picture.
        """
        try:
            image = decode()
            return image, (detect or self)(image, stamp)
        except BadFrameError as error:
            return None, self.nothing(last_size, "bad_frame", str(error))

    def nothing(self, size: Size, status: Status, reason: str) -> R:
        """The result when there is no usable picture. What follows starts a new sequence."""
        self._previous = None
        return self.result_type(*size, status, reason, limit=Limit("unseen"))

    def _detect(self, image: Array, stamp: float | None, interpret: Callable[[Frame], R]) -> R:
        self.stopwatch = Stopwatch()
        image = as_bgr(image)
        size = size_of(image)
        small = resize(image, self.backend.card.preprocessing.input_size(size))
        reason = blindness(small)
        self.stopwatch.lap("prepare")
        if reason:
            return self.nothing(size, "blind", reason)
        outputs, unseen = self.backend(small), self._find_unseen(small)
        self.stopwatch.lap("network")
        elapsed = self._advance(stamp, size)
        result = interpret(Frame(image, small, outputs, unseen, stamp, elapsed is None, elapsed or 0.0))
        if result.limit == Limit("no_way"):
            result.limit = unseen.limit(size) or result.limit
        self.stopwatch.lap("geometry")
        return result

    def _advance(self, stamp: float | None, size: Size) -> float | None:
        """The seconds since the previous frame, or None where this one starts a new sequence."""
        previous, self._previous = self._previous, None if stamp is None else (stamp, size)
        if stamp is not None and previous and previous[1] == size and continues(stamp - previous[0]):
            return stamp - previous[0]
        self._start_sequence()
        return None

    @staticmethod
    @abstractmethod
    def network_type() -> NetworkType:
        """The torch class behind the task's model files. Only training and the torch back end import it."""

    @abstractmethod
    def _interpret(self, frame: Frame) -> R:
        """Turn the network's maps into lines, and apply the safe-area rules."""

    @abstractmethod
    def _start_sequence(self) -> None:
        """Forget what earlier frames showed."""
