"""What bags and videos have in common."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

DEFAULT_RATE_HZ = 30.0  # It applies where the input does not say.


class Recording(Protocol):
    """One camera's frames, as image messages."""

    path: Path
    topic: str  # It is empty for a video.
    topics: set[str]
    count: int  # It is 0 where the recording does not say.
    compressed: bool  # If so, the messages are CompressedImage, and otherwise Image.

    def messages(self) -> Iterator[tuple[int, Any]]:
        """When each frame was recorded, in nanoseconds, and its message. It may end with a PartialError."""

    def nearest_stamp(self, stamp: int) -> int:
        """The stamp of the frame that a label with this stamp means."""

    def rate(self) -> float:
        """Frames a second."""
