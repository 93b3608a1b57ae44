"""Train the network that checks the track bed, on one CPU core.

    python recipes/train_bed.py DATA PREPARED bed.onnx
    python recipes/train_bed.py DATA PREPARED far_bed.onnx --start bed.onnx --far

PREPARED is the folder that teach_rail.py has worked in. The same command resumes a run.
"""

import argparse
import copy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import bed_scenes
import cv2
import numpy as np
from bed_scenes import camouflage, ground_colour
from hard_samples import HardSamples, is_hard_strip
from harden_rail import STRETCHES
from label_track import drive_frames
from numpy.random import Generator
from refine import MuonTrainer, Recipe, Replays, move_towards
from teach_rail import Frames
from teacher_pictures import lines

from perception_nodes import RailDetector
from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, Array, Image, Mask, Size, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.core.model_file import Card, default_model
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.intrusions import lay_beam, rock, stand, stand_in_way
from perception_nodes.data.warp import AffineWarp
from perception_nodes.models.targets import blocked_targets, stopping_targets
from perception_nodes.models.weights import load_network
from perception_nodes.rail.bed_check import BED, CONTEXT_ROWS, STRIDE, SWEPT_COLUMNS
from perception_nodes.rail.data.augmentation import add_decoys
from perception_nodes.rail.data.false_rails import lay_lines_alongside, lay_reaction_rail
from perception_nodes.rail.data.layout import GAUGE
from perception_nodes.rail.data.retouching import MIN_ROWS, add_guard_rails, add_turnout
from perception_nodes.rail.data.synthetic import render
from perception_nodes.rail.labels import Label, Track
from perception_nodes.rail.model.bed_network import Network
from perception_nodes.rail.strip import Strip, strip_rows
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import load_model
from perception_nodes.training.samples import FIRST_TRAINING_SEED, Stream

SHARES = {"station": 20, "suburban": 20, "nordland": 20, "winter": 5, "tram": 5, "grounds": 4, "rendered": 26}
RECIPE = Recipe(SHARES, minutes=55, batch=32, radians=0.0016, replays=5, pool=12_000)
FAR_RECIPE = replace(RECIPE, minutes=70, radians=0.001)
SCENE_SHARE, FAR_SCENE_SHARE = 0.08, 0.25  # This share of the draws is a fresh scene, which gives several samples.
SCENES, SCENE_SIZE = 800, (800, 450)
DOUBT_SCORE, DOUBTED_REPEATS = 0.12, 4
CLEAR_GAUGES = 0.3  # This far beyond each rail of a clear track is ground.
MIN_GAUGE_PIXELS = 12
FAR_SHARE = 0.3  # The far look's weights see this share of their samples as if from afar.
FAR_BLUR_GAUGES = 0.015, 0.05
MIN_CONTRAST_SHARE = 0.08  # Nobody could be asked to see a thing that differs less from the ground behind it.
SUNLIGHT = np.array([0.75, 1.05, 1.25])  # A thing of this tint must not pass for a spot of sun.
DARK_GREY_LEVELS = 45  # This is added to the ground's brightness, since noise hides more in the dark.


def clear_drive(data: Path, name: str) -> Frames:
    """The rails are the detector's own, as they will be in use. Frames that it has doubts about come more often."""
    detector = RailDetector(bed_check=False, far_look=False, obstacle_threshold=DOUBT_SCORE)
    for image in drive_frames(data, {each: STRETCHES[each] if each == name else [] for each in STRETCHES}):
        if len((result := detector(image)).left_rail):
            track = Track(True, result.left_rail, result.right_rail)
            label = Label(np.full(image.shape[:2], IGNORE, np.uint8), [track], all_tracks=False)
            end = result.safe_area[:, 1].min(initial=len(image))
            is_doubted = result.limit.cause == "obstacle" and end > np.percentile(track.left[[0, -1], 1], 35)
            yield from [(image, label)] * (DOUBTED_REPEATS if is_doubted else 1)


def grounds(data: Path, taught: Path) -> Frames:
    """Real things on real ground in real light, so that the seam of a cut-out is not the only sign of an obstacle."""
    yield from (frame.load() for frame in read_labels(taught / "no_track.jsonl", Label)[::2])
    for name in "ground/kitti", "edges/camvid":
        yield from ((line.image(), Label(line.map("space"), [])) for line in lines(data / name / "train.jsonl"))


def frames(data: Path, taught: Path, name: str) -> list[tuple[Image, Label]]:
    """Each set is made once, and kept."""
    if not (path := taught / f"{name}.jsonl").exists():
        seeds, assets = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + SCENES), Assets(taught / "scenery")
        scenes = (render(seed, SCENE_SIZE, assets if seed % 4 else Assets()) for seed in seeds)
        made = {"rendered": scenes, "grounds": grounds(data, taught)}.get(name) or clear_drive(data, name)
        write_labels(path, made, ".png" if name in STRETCHES else ".jpg")
    return [frame.load() for frame in read_labels(path, Label)]


def imagined_track(rng: Generator, space: Mask) -> Track | None:
    """A way over the open ground of a picture without rails."""
    rows = np.flatnonzero((space == GROUND).mean(axis=1) > 0.05)
    if len(rows) < 3 * MIN_ROWS:
        return None
    ends, half = np.array([rows[-1], rows[0] - 5.0]), np.array([rng.uniform(0.2, 0.5) * np.ptp(rows), 1])
    middles = rng.uniform(0.2, 0.8, 2) * space.shape[1]
    return Track(True, np.column_stack([middles - half, ends]), np.column_stack([middles + half, ends]))


def stand_faint(rng: Generator, assets: Assets, image: Image, space: Mask, way: Corridor) -> None:
    """A small rock, or a thing of any outline and surface in nearly the colour of the ground."""
    index = int(len(way) * rng.uniform(0, 0.9))
    x, y = way.left[index] + way.widths[index] * rng.uniform(0.05, 0.95), int(way.rows[index])
    ground = ground_colour(image, x, y)
    sprite = rock(rng, ground)
    if rng.random() < 0.4:
        sprite = cv2.resize(assets.cutout(rng, "things"), (int(rng.integers(44, 104)), 56))
    if rng.random() < 0.4:
        surface = sprite[..., :3] if rng.random() < 0.6 else cv2.resize(assets.texture(rng)[:96, :96], size_of(sprite))
        pattern = ((surface + 8.0) / (surface.mean((0, 1)) + 8)) ** rng.uniform(0.4, 1.1)
        lighting = np.linspace(1, rng.uniform(0.55, 1), len(sprite))[:, None, None]
        paint = pattern * lighting * ground * np.exp(rng.normal(0.1, 0.35) + rng.normal(0, 0.06, 3))
        paint *= SUNLIGHT ** (rng.uniform(0, 2) * (rng.random() < 0.3))
        sprite = np.dstack([paint.clip(0, 255).astype(np.uint8), sprite[..., 3]])
    height = rng.uniform(0.35, 0.85) * way.widths[index] / GAUGE
    stand(image, space, sprite, (x, y), height, MIN_CONTRAST_SHARE * (ground.mean() + DARK_GREY_LEVELS))


def stand_person(rng: Generator, assets: Assets, image: Image, space: Mask, way: Corridor) -> None:
    """Legs may pass for the rail that they stand on, and far ahead the strip stretches a person into a faint streak."""
    index = int(len(way) * rng.uniform(0, 0.95) ** 0.7)
    foot = way.left[index] + way.widths[index] * rng.normal(rng.choice([0, 0.5, 0.5, 1]), 0.07), way.rows[index]
    sprite = (assets if rng.random() < 0.3 else Assets()).cutout(rng, "people")
    sprite = cv2.multiply(sprite, np.array([*[rng.uniform(0.5, 1.1)] * 3, 1.0]))
    if rng.random() < 0.4:
        camouflage(rng, sprite, ground_colour(image, foot[0], int(foot[1])))
    sprite[..., 3] = sprite[..., 3] * min(1, rng.uniform(0.6, 1.4))  # Haze takes some of its contrast.
    stand(image, space, sprite, foot, rng.uniform(1.4, 1.9) * way.widths[index] / GAUGE)


def from_afar(rng: Generator, image: Image, way: Corridor) -> Image:
    """At the end of the far look, the lens blurs away a person's outline, and haze or night takes the contrast."""
    gauge = float(np.median(way.widths))
    image = cv2.GaussianBlur(image, (0, 0), gauge * rng.uniform(*FAR_BLUR_GAUGES))
    contrast, haze = [(1, 0), (rng.uniform(0.4, 1), rng.uniform(130, 230)), (rng.uniform(0.2, 1), 0)][rng.integers(3)]
    return cv2.convertScaleAbs(image, alpha=contrast, beta=(1 - contrast) * haze)


class BedSamples(Stream):
    def __init__(self, sets: dict[str, list[tuple[Image, Label]]], assets: Assets, size: Size, far: bool) -> None:
        self.sets, self.assets, self.length, self.far, self.seed = sets, assets, size[1], far, 0
        self.swept = np.tile(SWEPT_COLUMNS.astype(np.float32), (self.length // STRIDE, 1))

    def __iter__(self) -> Iterator[dict[str, Array]]:
        rng, shares = np.random.default_rng(self.seed), np.array([SHARES[name] for name in self.sets])
        while True:
            if rng.random() < (FAR_SCENE_SHARE if self.far else SCENE_SHARE):
                yield from self._rendered(rng)
                continue
            pictures = self.sets[str(rng.choice(list(self.sets), p=shares / shares.sum()))]
            if stretch := self._stretch(rng, *pictures[rng.integers(len(pictures))]):
                yield self._sample(rng, *stretch)

    def _rendered(self, rng: Generator) -> Iterator[dict[str, Array]]:
        assets = self.assets if rng.random() < 0.3 else Assets()
        optics = bed_scenes.FAR if self.far else bed_scenes.NEAR
        for image, space, way in bed_scenes.views(rng, assets, optics):
            # As in use, many strips reach a little past the track's far end, and none begins long before its near one.
            last_start = max(0, strip_rows(way)[-1] + CONTEXT_ROWS - self.length)
            yield self._strip(rng, image, space, way, min(rng.uniform(-CONTEXT_ROWS / 2, 1.5 * last_start), last_start))

    def _stretch(self, rng: Generator, image: Image, label: Label) -> tuple[Image, Label] | None:
        """About as much of a track as fills a strip, as a camera of any resolution would show it."""
        if not (track := label.ego or imagined_track(rng, label.space)):
            return None
        way = label.corridor(track)
        if len(way := way.until(way.widths < MIN_GAUGE_PIXELS)) < MIN_ROWS:
            return None
        along, stretch = strip_rows(way), np.exp(rng.normal(0, 0.15))
        start = max(0, rng.uniform(-0.3 * self.length, max(0, along[-1] - 0.7 * self.length / stretch)))
        if len(part := way[(along >= start) & (along < start + 1.15 * self.length / stretch)]) < MIN_ROWS:
            return None
        around = part.widened(part.widths)
        corners = [around.left.min(), part.rows[-1] - part.widths[-1]], [around.right.max(), part.rows[0] + 1]
        (left, top), (right, bottom) = np.clip(corners, 0, label.size).astype(int)
        crop, scale = image[top:bottom, left:right], min(1, rng.uniform(45, 130) / part.widths[0])
        size = round(crop.shape[1] * scale), round(len(crop) * scale * stretch)
        if min(size) < MIN_ROWS:
            return None
        zoom = np.divide(size, size_of(crop))
        warp = AffineWarp(np.column_stack([np.diag(zoom), zoom * (0.5 - np.array([left, top])) - 0.5]), size)
        seen = Label(label.space, [Track(True, *part.sides)]).warped(warp)
        if not seen.ego or len(way := seen.corridor(seen.ego)) < MIN_ROWS:
            return None
        if label.ego:
            seen.space[(seen.space == IGNORE) & (way.widened(CLEAR_GAUGES * way.widths).coverage(size) > 0.5)] = GROUND
        return cv2.resize(crop, size, interpolation=cv2.INTER_AREA), seen

    def _sample(self, rng: Generator, image: Image, label: Label) -> dict[str, Array]:
        assert label.ego
        if rng.random() < 0.2 and (label.space != OBSTACLE).all():
            add_turnout(rng, image, label, rng.random() < 0.6, ahead=2)
        elif rng.random() < 0.06:
            add_guard_rails(rng, image, label.corridor(label.ego))
        way, space = label.corridor(label.ego), label.space
        for lay, chance in (lay_lines_alongside, 0.1), (lay_reaction_rail, 0.07):
            if rng.random() < chance:
                lay(rng, image, space, way)
        if rng.random() < 0.4:
            add_decoys(rng, self.assets, image, space, way)
        is_far = self.far and rng.random() < FAR_SHARE
        if not is_far and rng.random() < 0.6:
            stand_faint(rng, self.assets, image, space, way)
        elif rng.random() < 0.6:
            stand_person(rng, self.assets, image, space, way)
        if is_far:
            image = from_afar(rng, image, way)
        else:
            stand_in_way(rng, self.assets, image, space, way, GAUGE, int(rng.choice(3, p=[0.68, 0.27, 0.05])))
        if rng.random() < 0.04:
            index = rng.integers(len(way))
            lay_beam(rng, self.assets, image, space, way.rows[index], max(3, way.widths[index] * rng.uniform(0.1, 0.5)))
        if rng.random() < 0.4:  # What was pasted goes through the same codec as the ground.
            soft, quality = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.2, 0.8)), int(rng.integers(70, 98))
            encoded = cv2.imencode(".jpg", soft, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
        return self._strip(rng, image, space, way, rng.uniform(-12, 6))

    def _strip(self, rng: Generator, image: Image, space: Mask, way: Corridor, start: float) -> dict[str, Array]:
        # The rails that the detector finds are a little off, and on a switch they waver.
        errors = rng.normal(0, 0.1 if rng.random() < 0.1 else 0.03, (rng.integers(2, 6), 2)).clip(-0.2, 0.2)
        left, right = way.widths * cv2.resize(errors, (2, len(way))).T
        way = Corridor(way.rows, way.left + left, way.right + right)
        strip = Strip.along(way, start, self.length)
        space = strip.cut_classes(space)
        space[strip.rows < 0] = IGNORE
        # In use these rows are only context, and the mere toes of a thing would be the hardest samples.
        space[: CONTEXT_ROWS - STRIDE] = IGNORE
        targets = blocked_targets(space, self.swept, STRIDE) | stopping_targets(space, self.swept, STRIDE)
        return {"image": strip.cut(image)} | targets


def main(
    data: Path, prepared: Path, out: Path, minutes: float | None, start: Path | None, share: float, far: bool
) -> None:
    recipe, preset_name = (FAR_RECIPE, "far") if far else (RECIPE, "fast")
    network, taught = Network(**(preset := Network.presets[preset_name])), prepared / "taught"
    # It starts from the rail network's encoder and sees the same sets, so it has the same credits.
    rail, card = load_model("rail", default_model("rail"))
    network.encoder.load_state_dict(rail.encoder.state_dict(), strict=False)
    if start:
        network.load_state_dict(load_network(start, BED, Network)[0].state_dict())
    first = copy.deepcopy(network)
    sets = {name: frames(data, taught, name) for name in SHARES}
    samples = BedSamples(sets, Assets(taught / "scenery"), network.preprocessing.size, far)
    schedule = Schedule(minutes or recipe.minutes, None, recipe.batch, recipe.radians, 0, "cpu")
    trainer = MuonTrainer(network, schedule, out.with_suffix(".checkpoint"), repr([str(start), recipe]))
    trainer.run(Replays(HardSamples(samples, trainer.average, is_hard_strip), recipe))
    move_towards(first, trainer.average, share)
    export(first, Card(BED, preset_name, preset, network.preprocessing, card.training_data), out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("data", "prepared", "out"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--start", type=Path, help="a model file of this network to go on from")
    parser.add_argument("--share", type=float, default=1.0, help="how much of the change in the weights to keep")
    parser.add_argument("--far", action="store_true", help="make the far look's weights")
    main(**vars(parser.parse_args()))
