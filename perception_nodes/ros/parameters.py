"""Settings as ROS parameters."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any, TypeVar, cast

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.settings import Checked, is_unset

Groups = dict[type[Checked], Checked]
C = TypeVar("C", bound=Checked)


class Parameters:
    """Declares each group of settings. `apply` sees a change before it counts, and may refuse it."""

    def __init__(self, node: Node, kinds: Sequence[type[Checked]], apply: Callable[[Groups], None]) -> None:
        self._apply = apply
        self.groups: Groups = {kind: kind(**{f.name: _declare(node, f) for f in fields(kind)}) for kind in kinds}
        node.add_on_set_parameters_callback(self._on_set)
        # rclpy drops what a parameter file gives beyond the declared names, and has no public list of it.
        self.unknown = sorted(name for name in node._parameter_overrides if not node.has_parameter(name))
        known = [definition.name for kind in kinds for definition in fields(kind)]
        for name in self.unknown:
            hint = "".join(f"; is {near} meant?" for near in get_close_matches(name, known, 1))
            node.get_logger().warning(f"the parameter {name} is unknown, and has no effect{hint}")

    def __getitem__(self, kind: type[C]) -> C:
        return cast(C, self.groups[kind])

    def _on_set(self, parameters: list[Any]) -> SetParametersResult:
        given = {parameter.name: parameter.value for parameter in parameters}
        try:
            changed = {
                kind: replace(group, **changes)
                for kind, group in self.groups.items()
                if (changes := {f.name: given[f.name] for f in fields(kind) if f.name in given})
            }
            self._apply(changed)
        except PerceptionError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.groups |= changed
        return SetParametersResult(successful=True)


def _declare(node: Node, definition: Any) -> Any:
    limits, choices = definition.metadata["limits"], definition.metadata["choices"]
    descriptor = ParameterDescriptor(description=definition.metadata["help"], additional_constraints=", ".join(choices))
    if isinstance(definition.default, float):
        descriptor.dynamic_typing = True  # People write 2 for 2.0.
        descriptor.floating_point_range = [FloatingPointRange(from_value=limits[0], to_value=limits[1])]
    elif limits:
        descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1], step=1)]
    try:
        default = None if is_unset(definition.default) else definition.default
        value = node.declare_parameter(definition.name, default, descriptor).value
    except ParameterException as error:
        raise PerceptionError(f"parameter {definition.name}: {error.args[0]}") from None
    return definition.default if value is None else value
