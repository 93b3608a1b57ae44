"""Gather the photographs and cut-outs that the teacher and its pupils learn with, as a folder for `--photos`.

python recipes/prepare_scenery.py DATA PREPARED/scenery
"""

import argparse
from pathlib import Path

import cv2
from teacher_pictures import CAMVID_HELD_OUT

from perception_nodes.core.images import list_images, read_image, write_image

from prepare_data import frames_of, save_assets


def main(data: Path, out: Path) -> None:
    bsds, horizon, wires, camvid = (
        frames_of("edges", data / "edges" / name / "train.jsonl")
        for name in ("bsds500", "horizon_uav", "wires", "camvid")
    )
    roads, camvid = frames_of("lanes", *sorted(data.glob("lanes/roads/*.jsonl"))), camvid[:-CAMVID_HELD_OUT]
    save_assets(bsds + horizon[::6] + wires[::2] + camvid[::8] + roads[::5], camvid[::2], out)
    for path in list_images(data / "cutouts/train"):
        write_image(out / "things" / f"{path.stem}.png", read_image(path, cv2.IMREAD_UNCHANGED))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    main(arguments.data, arguments.out)
