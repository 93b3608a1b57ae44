"""The three nodes."""

from perception_nodes.ros.node import PerceptionNode


class LaneNode(PerceptionNode):
    task, default_name, on_ground = "lanes", "lane_node", True


class EdgeNode(PerceptionNode):
    task, default_name, on_ground = "edges", "edge_node", False


class RailNode(PerceptionNode):
    task, default_name, on_ground = "rail", "rail_node", True


NODES = {node.task: node for node in (LaneNode, EdgeNode, RailNode)}
