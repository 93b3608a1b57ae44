"""Model-label the vehicles and people in training frames with DETR.

The lane data sets say nothing of what stands on the road, and the safe area needs that.
Needs `transformers` and `timm`. Writes one JSON line an image: `{"file", "boxes"}`.

    python recipes/find_obstacles.py boxes.jsonl IMAGE...
"""

import json
import sys
from pathlib import Path

from transformers import pipeline

OBSTACLES = {"person", "bicycle", "car", "motorcycle", "bus", "train", "truck"}


def main(out: Path, images: list[Path]) -> None:
    detect = pipeline("object-detection", model="facebook/detr-resnet-50")
    # The frames are small, so the default 800 px would only cost time.
    detect.image_processor.size = {"shortest_edge": 448, "longest_edge": 1000}
    with out.open("w") as lines:
        for image in images:
            found = detect(str(image), threshold=0.7)
            boxes = [list(item["box"].values()) for item in found if item["label"] in OBSTACLES]
            print(json.dumps({"file": str(image.resolve()), "boxes": boxes}), file=lines, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
