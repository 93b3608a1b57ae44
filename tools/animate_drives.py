"""Write the README's animation: the lane node's own overlays, while the example follower drives a car and a toy.

.venv/bin/python tools/animate_drives.py
"""

from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from closed_loop import PERIOD_SECONDS, VEHICLES, driving
from sensor_msgs.msg import Image as ImageMessage

from perception_nodes.core.arrays import Image
from perception_nodes.core.encodings import decode_message

FILE = Path(__file__).parents[1] / "docs/drive.gif"
SEEDS = {"car": 2, "toy": 0}
FRAMES, HEIGHT_PIXELS, COLOURS = 46, 216, 80
FRAMES_A_PICTURE = 2
STANDING_FRAMES = 8  # The film ends this soon after the vehicle has stopped.


def film(name: str) -> list[Image]:
    """The end of a drive, which leads up to an obstacle."""
    overlays: list[ImageMessage] = []
    with driving(VEHICLES[name], SEEDS[name]) as drive:
        drive.sandbox.node.create_subscription(ImageMessage, "lane_node/overlay", overlays.append, 100)
        drive.go(FRAMES * FRAMES_A_PICTURE * PERIOD_SECONDS * drive.vehicle.follower["speed"])
        drive.meet_obstacle()
    shown = overlays[: -STANDING_FRAMES // 2 : FRAMES_A_PICTURE][-FRAMES:]
    scale = HEIGHT_PIXELS / shown[0].height
    small = (cv2.resize(decode_message(each), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for each in shown)
    # Fine texture would double the file's size.
    return [cv2.bilateralFilter(picture, 7, 40, 5) for picture in small]


def main() -> None:
    frames = [np.hstack(pair)[..., ::-1] for pair in zip(*map(film, SEEDS), strict=True)]
    palette = PIL.Image.fromarray(np.vstack(frames)).quantize(COLOURS, PIL.Image.Quantize.FASTOCTREE)
    first, *rest = (PIL.Image.fromarray(x).quantize(palette=palette, dither=PIL.Image.Dither.NONE) for x in frames)
    milliseconds = [round(1000 * PERIOD_SECONDS)] * len(rest) + [1500]
    first.save(FILE, save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=True)
    print(f"{FILE}: {FILE.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
