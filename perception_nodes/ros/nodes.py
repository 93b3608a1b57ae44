"""The three nodes."""

from perception_nodes.ros.edge_node import EdgeNode
from perception_nodes.ros.ground_nodes import LaneNode, RailNode

NODES = {node.task: node for node in (LaneNode, EdgeNode, RailNode)}
