"""The three nodes, by task."""

from typing import Any

from perception_nodes.ros.edge_node import EdgeNode
from perception_nodes.ros.lane_node import LaneNode
from perception_nodes.ros.node import PerceptionNode
from perception_nodes.ros.rail_node import RailNode

NODES: dict[str, type[PerceptionNode[Any, Any]]] = {"lanes": LaneNode, "edges": EdgeNode, "rail": RailNode}
