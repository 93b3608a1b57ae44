"""The rail detector's settings."""

from dataclasses import dataclass

from perception_nodes.core.ground_detector import GroundSettings
from perception_nodes.core.settings import setting


@dataclass(frozen=True)
class Settings(GroundSettings):
    switch_model: str = setting("", "Model file of the switch classifier; empty for the shipped weights.")
    switch_threshold: float = setting(0.5, "A facing switch lies where its score reaches this.", (0.01, 0.9))
    switch_doubt: float = setting(0.2, "The safe area ends where an unread switch's score reaches this.", (0.01, 0.9))
    switch_confidence: float = setting(0.95, "Below this confidence a switch's direction is unknown.", (0.6, 1.0))
    obstacle_threshold: float = setting(0.25, "The safe area ends where the obstacle score reaches this.", (0.01, 0.9))
    bed_check: bool = setting(True, "Check doubtful obstacle scores on the track against a close look at its bed.")
    far_look: bool = setting(
        True,
        "Look a second time at the far track, in frames of at least twice the network's width. It needs bed_check.",
    )
