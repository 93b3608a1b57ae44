"""Have the teacher label the rail network's frames, and fine-tune it on them.

    python recipes/teach_rail.py DATA PREPARED taught.onnx --start FILE

PREPARED is the folder that label_track.py, label_tram.py and prepare_scenery.py fill. The teacher's labels are kept
in its folder `taught`, and computed only once.
"""

import argparse
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
from teacher_pictures import lines

from perception_nodes.core.arrays import GROUND, NOT_SKY, Image, Mask, size_of
from perception_nodes.core.images import list_images, write_image
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.warp import AffineWarp
from perception_nodes.lanes.data.synthetic import render as render_road
from perception_nodes.rail.data.forks import forks
from perception_nodes.rail.data.synthetic import render
from perception_nodes.rail.labels import Label
from perception_nodes.rail.model.network import PART_SIZE
from perception_nodes.teacher.labelling import Teacher
from perception_nodes.teacher.network import CREDIT
from perception_nodes.training.augment import shrink
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import Data, load_model, starting_point, train
from perception_nodes.training.samples import FIRST_TRAINING_SEED

SHARES = {"nordland": 15.0, "winter": 3, "drives": 19, "far": 5, "tram": 7, "no_track": 7, "roads": 4}
RENDERED_SHARE = 0.42
KEPT_SHARE = 0.25  # This much of the starting weights is mixed in, which restores their sight for switches.
TRAM_CREDIT = "tram frames of 2022-AU7009, model-labelled"
CREDITS = [TRAM_CREDIT, "TuSimple", "KITTI", "YCOR", "SEA:ME robot track", CREDIT]
Frames = Iterator[tuple[Image, Label]]


def taught(teacher: Teacher, path: Path, step: int, clear: bool) -> Frames:
    """Every `step`th frame gets the teacher's `space`. Where the track is known to be `clear`, that overrules it."""
    for index, frame in enumerate(read_labels(path, Label)):
        image, label = shrink(*frame.load(), 640)
        if index % step == 0 and label.ego:
            way, lesson = label.corridor(label.ego), teacher(image, 400)
            bed = way.widened(0.25 * way.widths).coverage(label.size) > 0.5
            on_bed = np.uint8(GROUND) if clear else lesson.space(label.size, NOT_SKY, NOT_SKY)
            label.space = np.where(bed, on_bed, lesson.space(label.size))
        yield image, label


def far_crops(path: Path) -> Frames:
    """The far part of the track in each sharp frame, as a second look would cut it out."""
    rng, size = np.random.default_rng(0), (560, 315)
    for image, label in (frame.load() for frame in read_labels(path, Label)):
        if label.ego and image.shape[1] >= 1000:
            way, (width, height) = label.corridor(label.ego), np.divide(label.size, rng.uniform(2.2, 4.5))
            bottom = min(len(image) - 1, way.rows[-1] + height * rng.uniform(0.45, 0.8))
            far = way[int(max(0, way.rows[0] - bottom)) :]
            corner = np.array([(far.left + far.right).mean() / 2 - width / 2, bottom - height])
            warp = AffineWarp(size[0] / width * np.column_stack([np.eye(2), -corner]), size)
            yield warp.image(image), label.warped(warp)


def without_track(teacher: Teacher, data: Path, grounds: Path) -> Frames:
    """Roads and other places. Many are saved in `grounds` too, to get rails: so only the rails tell a track."""
    roads = [*sorted(data.glob("lanes/roads/*.jsonl")), data / "lanes/tusimple/train.jsonl"]
    sets = [(path, 1, 2) for path in roads] + [
        (data / f"ground/{name}/train.jsonl", 1, 1) for name in ("trails", "kitti")
    ]
    others = {"lanes/robot_track": 6, "edges/bsds500": 2, "edges/wires": 2}
    for path, step, ground_step in sets + [(data / name / "train.jsonl", step, 0) for name, step in others.items()]:
        for index, line in enumerate(lines(path)[::step]):
            image = line.image()
            space = line.map("space") if "space" in line.fields else teacher(image).space(size_of(image))
            if ground_step and index % ground_step == 0:
                save_ground(grounds / f"{path.parent.name}_{path.stem}_{index}.png", image, space == GROUND)
            if path.parent.name != "kitti":  # Some of its streets have tram rails.
                yield image, Label(space, [])


def rendered_roads(assets: Assets, numbers: range = range(1000)) -> Frames:
    """Without these, a network learns that any rendered ground has a track. A third are drawn without photographs."""
    for number in numbers:
        # Most are main roads, whose seams and lines run on like rails.
        seed = FIRST_TRAINING_SEED + (5 * number + 2 if number % 4 else number)
        image, label = render_road(seed, (576, 324), assets if number % 3 else Assets())
        yield image, Label(label.space, [])


def rendered_switches(assets: Assets, number: int = 900) -> Frames:
    """Scenes with a facing switch whose blades are in view. Fine-tuning without more of these forgets switches."""
    scenes = (render(seed, (640, 360), assets if seed % 2 else Assets()) for seed in count(FIRST_TRAINING_SEED))
    with_switch = (scene for scene in scenes if any(fork.on_route and fork.blades_in_view for fork in forks(scene[1])))
    return islice(with_switch, number)


def save_ground(path: Path, image: Image, ground: Mask) -> None:
    """Keep a view if enough of it is open ground, without the bonnet below that."""
    height, width = ground.shape
    rows = np.flatnonzero(ground[:, width // 3 : -width // 3].mean(1) > 0.9)
    if len(rows) >= 0.15 * height and rows[-1] > 0.7 * height:
        margin = max(0, width // 2 - rows[-1])
        view = np.dstack([image, ground * np.uint8(255)])[: rows[-1] + 1, margin : width - margin]
        write_image(path, cv2.resize(view, (576, 324), interpolation=cv2.INTER_AREA))


def prepare(data: Path, prepared: Path, out: Path) -> None:
    shutil.copytree(prepared / "scenery", out / "scenery", dirs_exist_ok=True)
    # The cut-outs of every seventh photograph are kept for choosing a model.
    things = list_images(out / "scenery/things")
    for photograph in sorted({path.name.split("_")[0] for path in things})[::7]:
        for path in (out / "scenery/things").glob(f"{photograph}_*"):
            path.unlink()
    teacher = Teacher()
    write_labels(out / "nordland.jsonl", taught(teacher, data / "rail/nordland/train.jsonl", 2, True))
    for name, step, clear in (("winter", 3, True), ("drives", 1, True), ("tram", 1, False)):
        write_labels(out / f"{name}.jsonl", taught(teacher, prepared / f"{name}.jsonl", step, clear))
    write_labels(out / "far.jsonl", far_crops(prepared / "drives.jsonl"))
    write_labels(out / "no_track.jsonl", without_track(teacher, data, out / "scenery/grounds"), ".jpg")
    write_labels(out / "roads.jsonl", rendered_roads(Assets(out / "scenery")), ".jpg")
    write_labels(out / "switches.jsonl", rendered_switches(Assets(out / "scenery")), ".jpg")
    (out / "done").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "prepared", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--start", default="shipped", help="as for `perception train`")
    parser.add_argument("--steps", type=int, default=10_000)
    options = parser.parse_args()
    if not ((folder := options.prepared / "taught") / "done").exists():
        prepare(options.data, options.prepared, folder)
    sets = [read_labels(folder / f"{name}.jsonl", Label) for name in SHARES]
    data = Data(sets, RENDERED_SHARE, list(SHARES.values()), folder / "scenery", CREDITS)
    schedule = Schedule(0, options.steps, 16, 5e-4, 0, "cpu", fine_tuning=True)
    train(*starting_point("rail", options.start), data, schedule, folder / "tuned.onnx", 1)
    (network, card), (first, _) = load_model("rail", folder / "tuned.onnx"), starting_point("rail", options.start)
    for value, before in zip(network.parameters(), first.parameters(), strict=True):
        value.data.lerp_(before.data, KEPT_SHARE)
    card = replace(card, network=card.network | {"part_size": PART_SIZE})
    export(network, replace(card, preprocessing=replace(card.preprocessing, part_size=PART_SIZE)), options.out)


if __name__ == "__main__":
    main()
