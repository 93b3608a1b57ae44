"""BSDS500, as it is distributed: `images/SPLIT/NAME.jpg` and `groundTruth/SPLIT/NAME.mat`."""

from pathlib import Path

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import list_files, locate
from perception_nodes.data.entries import Entry


def read(path: Path) -> list[Entry] | None:
    if not path.is_dir():
        return None
    for inner in ("BSR/BSDS500/data/groundTruth", "BSDS500/data/groundTruth", "data/groundTruth", "groundTruth", ""):
        if (test := locate(path / inner, "test")).is_dir() and list_files(test, [".mat"]):
            # All of it would mix the test frames with the others.
            raise PerceptionError(f"{path}: name one of BSDS500's splits, such as {test}")
    whole = path.absolute()
    root, split = whole.parent.parent, whole.name
    truth = locate(root, f"groundTruth/{split}")
    if whole.parent.name.lower() not in ("images", "groundtruth") or not truth.is_dir():
        return None
    return [
        Entry(root, f"images/{split}/{file.stem}.jpg", str(file), {"edges": str(file)})
        for file in list_files(truth, [".mat"])
    ]
