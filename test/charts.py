"""One colour chart in every ROS encoding, built without OpenCV.

Run under an interpreter that has cv_bridge, this file records what cv_bridge makes of each:

    /usr/bin/python3 test/charts.py
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

PATCH = 8
COLOURS = np.array([[[200, 40, 40], [40, 200, 40], [40, 40, 200]], [[30, 30, 30], [128, 128, 128], [60, 210, 230]]])
CHART = COLOURS.repeat(PATCH, 0).repeat(PATCH, 1).astype(np.uint8)  # BGR
RECORDED = Path(__file__).parent / "data/cv_bridge.npz"


def _pixels():
    blue, green, red = CHART.astype(float).transpose(2, 0, 1)
    planes = {"b": blue, "g": green, "r": red, "a": np.full_like(red, 255)}
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    plain = {name: np.dstack([planes[c] for c in name]) for name in ("bgr", "rgb", "bgra", "rgba")} | {"mono": grey}
    for order in ("rggb", "bggr", "gbrg", "grbg"):
        mosaic = plain[f"bayer_{order}"] = np.zeros_like(red)
        for index, colour in enumerate(order):
            mosaic[index // 2 :: 2, index % 2 :: 2] = planes[colour][index // 2 :: 2, index % 2 :: 2]
    found = {f"{name}8": values.round().astype(np.uint8) for name, values in plain.items()}
    found |= {f"{name}16": (values * 257).round().astype(np.uint16) for name, values in plain.items()}
    found |= {"8UC1": found["mono8"], "8UC3": found["bgr8"], "8UC4": found["bgra8"]}

    # BT.601, limited range.
    y, u, v = 16 + grey * 219 / 255, 128 + (blue - grey) * 112 / 225.93, 128 + (red - grey) * 112 / 178.755
    uv, vu = (np.dstack([a[:, ::2], b[:, ::2]]).reshape(y.shape) for a, b in ((u, v), (v, u)))
    yuv = dict.fromkeys(("yuv422", "uyvy"), np.dstack([uv, y]))
    yuv |= dict.fromkeys(("yuv422_yuy2", "yuyv"), np.dstack([y, uv]))
    yuv |= {"nv12": np.vstack([y, uv[::2]]), "nv21": np.vstack([y, vu[::2]])}
    yuv["nv24"] = np.vstack([y, np.dstack([u, v]).reshape(2 * len(y), -1)])
    return found | {name: values.round().astype(np.uint8) for name, values in yuv.items()}


PIXELS = _pixels()


def message(encoding, padding=0, big_endian=False, pixels=None):
    pixels = PIXELS[encoding] if pixels is None else pixels
    rows = np.ascontiguousarray(pixels.byteswap() if big_endian else pixels).reshape(len(pixels), -1).view(np.uint8)
    height, width = CHART.shape[:2]
    padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    if encoding == "nv24":  # A row of its colour plane takes two steps.
        colour = np.pad(rows[height:].reshape(height, -1), ((0, 0), (0, 2 * padding)), constant_values=77)
        padded[height:] = colour.reshape(2 * height, -1)
    rows = padded
    return SimpleNamespace(
        encoding=encoding, height=height, width=width, step=rows.shape[1], is_bigendian=big_endian, data=rows.tobytes()
    )


if __name__ == "__main__":
    from cv_bridge import CvBridge, CvBridgeError

    decoded = {}
    for name in PIXELS:
        try:
            decoded[name] = CvBridge().imgmsg_to_cv2(message(name), "bgr8")
        except CvBridgeError as error:
            print(f"{name}: {error}")
    np.savez_compressed(RECORDED, **decoded)
