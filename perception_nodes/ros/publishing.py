"""How a node sends a result out, and takes it back."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Generic

from std_msgs.msg import Header

from perception_nodes.core.arrays import Image
from perception_nodes.core.calibration import View
from perception_nodes.core.camera import Lens
from perception_nodes.core.detector import R
from perception_nodes.ros.messages import pixel_messages
from perception_nodes.ros.outputs import Outputs, Summary


class Publishing(Generic[R]):
    """A part of `PerceptionNode`. Each task's node fills in the two abstract methods."""

    result_type: ClassVar[type]  # This is the message that goes out on `~/result`.
    _outputs: Outputs | None = None

    @abstractmethod
    def _fill(self, message: Any, result: R) -> None:
        """Set the fields of the result message that only this task has."""

    @abstractmethod
    def _publish_metric(self, outputs: Outputs, header: Header, result: R, lens: Lens | None) -> Summary | None:
        """Without a `lens`, whatever needs one goes out empty. The summary is for `~/limit` and the overlay."""

    def _publish(self, header: Header, result: R, image: Image | None, view: View) -> None:
        assert self._outputs
        self._outputs.turn_back(view.turn, result.size)
        self._publish_result(header, result)
        summary = self._publish_metric(self._outputs, header, result, None if image is None else view.lens)
        self._outputs.publish_limit(header, result, summary)
        self._outputs.publish_images(header, result, image, summary)

    def _publish_empty(self, header: Header, result: R, view: View, on_error: Callable[[Exception], object]) -> None:
        """Empty every output. One that fails does not keep the others from being emptied."""
        assert self._outputs
        self._outputs.turn_back(view.turn, result.size)
        for step in (
            partial(self._publish_result, header, result),
            partial(self._outputs.publish_limit, header, result, None),
            partial(self._publish_metric, self._outputs, header, result, None),
            partial(self._outputs.publish_images, header, result, None, None),
        ):
            try:
                step()
            except Exception as error:
                on_error(error)

    def _publish_result(self, header: Header, result: R) -> None:
        assert self._outputs
        message = self.result_type(header=header, width=result.width, height=result.height, status=result.status)
        message.reason, message.safe_area = result.reason, pixel_messages(result.safe_area)
        if result.status != "stale":  # A withdrawal has no findings, and must not depend on code that may have failed.
            self._fill(message, result)
        self._outputs.publish("result", message)
