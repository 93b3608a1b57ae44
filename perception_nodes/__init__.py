"""Lane, UAV obstacle-edge and railway-track detectors: `LaneDetector()(image)`."""

from pkgutil import extend_path

# The generated `perception_nodes.msg` may live in another folder than this source.
__path__ = extend_path(__path__, __name__)
