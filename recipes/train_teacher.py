"""Train the teacher's heads on cached DINOv2 features, in about ten minutes on one core.

    python recipes/train_teacher.py DATA PREPARED teacher.safetensors

PREPARED is the folder that label_track.py and prepare_scenery.py fill.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from teacher_pictures import OWN_VEHICLE, Pictures, lines
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from perception_nodes.core.arrays import GROUND, IGNORE, NOT_SKY, OBSTACLE, Array, Image, Mask, size_of
from perception_nodes.core.images import resize
from perception_nodes.models.targets import pooled
from perception_nodes.teacher.features import MAX_DEVIATIONS, Features, token_grid
from perception_nodes.teacher.heads import CELLS, GUIDE_PIXELS, Heads
from perception_nodes.teacher.network import to_patches
from perception_nodes.training.acceleration import has_bfloat16

SHARES = {"drawn": 57, "trails": 3, "bdd100k": 5, "plain": 8, "robot": 5, "paint": 5, "rooms": 14, "lidar": 3}
LEVELS = 127 / MAX_DEVIATIONS  # A cached feature has this many for each standard deviation.
STRIDE, BATCH, RATE = GUIDE_PIXELS // CELLS, 8, 4e-3
BFLOAT16 = has_bfloat16(torch.device("cpu"))


class Sample(NamedTuple):
    features: Tensor
    image: Tensor
    shares: Tensor  # Each cell has one for each value of a `space` map, and one for the own vehicle.
    log_nearness: Tensor  # It is NaN where unknown.


def flat_ground_depth(space: Mask) -> Array:
    """Flat ground is as far as its row says, and what stands on it as far as its foot."""
    rows = np.arange(len(space))[:, None]
    horizon = np.percentile(np.nonzero(space == GROUND)[0], 0.3) - 0.03 * len(space)
    depth = np.where((space == GROUND) & (rows > horizon + 0.03 * len(space)), 1e5 / np.maximum(rows - horizon, 1), 0)
    for row in range(len(space) - 2, int(max(0, horizon - 0.02 * len(space))), -1):
        depth[row] = np.where(space[row] == OBSTACLE, depth[row + 1], depth[row])
    return depth


def frames(data: Path, prepared: Path, drawn: int) -> Iterator[tuple[str, Image, Mask, Array | None]]:
    """Each frame's kind, picture, `space` map and depth."""
    pictures = Pictures(data, prepared)
    yield from (("drawn", *pictures(number), None) for number in range(drawn))
    for kind, step in (("trails", 2), ("bdd100k", 1), ("robot", 1)):
        yield from ((kind, line.image(), line.space(), None) for line in pictures.streets[kind][::step])
    for line in pictures.streets["camvid"][::4]:
        yield "plain", line.image(), line.space(), flat_ground_depth(line.space())
    yield from (("plain", x.image(), x.space(), None) for x in lines(data / "edges/horizon_uav/train.jsonl")[::4])
    for name, step in (("bdd100k", 1), ("gtsdb", 3), ("udacity", 3)):  # Paint is ground, by day and by night.
        for line in lines(data / f"lanes/roads/{name}.jsonl")[::step]:
            space = np.where(cv2.erode(line.map("mask"), np.ones((2, 2))) > 0, GROUND, IGNORE).astype(np.uint8)
            space[int(0.78 * len(space)) :] = IGNORE  # A line's label may run on over the bonnet.
            if name == "gtsdb":  # Its camera sees no bonnet.
                space[-len(space) // 12 :, space.shape[1] // 3 : -space.shape[1] // 3] = GROUND
            yield "paint", line.image(), space, None
    for line in lines(data / "depth/nyu/train.jsonl")[::3] + lines(data / "depth/indoor/train.jsonl"):
        space = np.full((image := line.image()).shape[:2], NOT_SKY, np.uint8)
        space[: len(space) * 2 // 5] = OBSTACLE
        yield "rooms", image, space, line.map("depth" if "depth" in line.fields else "relative_depth")
    for line in lines(data / "depth/kitti/train.jsonl"):
        yield "lidar", line.image(), np.full(line.image().shape[:2], IGNORE, np.uint8), line.map("depth")


@torch.no_grad()
def cached(dino: Features, image: Image, space: Mask, depth: Array | None) -> Sample:
    columns, rows = token_grid(size_of(image))
    size = columns * GUIDE_PIXELS, rows * GUIDE_PIXELS
    picture = torch.tensor(resize(image, size)).permute(2, 0, 1)
    with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
        features = (dino(to_patches(picture[None].float()))[0].float() * LEVELS).round().to(torch.int8)
    space = cv2.resize(space, size, interpolation=cv2.INTER_NEAREST_EXACT)
    shares = np.stack([pooled(space == value, STRIDE) for value in range(OWN_VEHICLE + 1)])
    depth = np.zeros(space.shape, np.float32) if depth is None else depth.astype(np.float32)
    known, total = (
        cv2.resize(values.astype(np.float32), size_of(shares[0]), interpolation=cv2.INTER_AREA)
        for values in (depth > 0, -np.log(np.maximum(depth, 1)))
    )
    nearness = np.where(known > 0.02, total / np.maximum(known, 1e-3), np.nan)
    return Sample(features, picture, torch.tensor(shares).half(), torch.tensor(nearness).half())


def loss_of(logits: Tensor, nearness: Tensor, shares: Tensor, truth: Tensor) -> Tensor:
    standing, sky, ground, vehicle = logits.contiguous().log_softmax(1).unbind(1)
    is_standing, is_sky, is_ground, not_sky, is_vehicle = shares.unbind(1)
    # Small things amid the ground count most.
    amid_ground = functional.avg_pool2d(is_ground, 9, 1, 4)
    likelihood = is_standing * (1 + 8 * amid_ground) * standing + is_sky * sky + 1.5 * is_ground * ground
    likelihood = likelihood + 1.5 * is_vehicle * vehicle + not_sky * torch.log1p(-sky.exp().clamp(max=0.9999))
    # Depth is known only up to a factor. Its steps are compared too, which keeps outlines sharp.
    known = truth.isfinite()
    error = (nearness[:, 0] - truth.nan_to_num()) * known
    error = (error - error.sum((1, 2), keepdim=True) / known.sum((1, 2), keepdim=True).clamp(min=1)) * known
    across = (error[..., 2:] - error[..., :-2]).abs() * (known[..., 2:] & known[..., :-2])
    down = (error[:, 2:] - error[:, :-2]).abs() * (known[:, 2:] & known[:, :-2])
    depth = (error.abs().sum() + across.sum() + down.sum()) / known.sum().clamp(min=1)
    return 0.6 * depth * known.flatten(1).any(1).float().mean() - likelihood.mean()


def fit(kinds: dict[str, list[Sample]], steps: int) -> Heads:
    torch.manual_seed(0)
    samples = [sample for group in kinds.values() for sample in group]
    odds = np.array([SHARES[kind] / len(group) for kind, group in kinds.items() for _ in group])
    shapes, rng = np.array([sample.features.shape for sample in samples]), np.random.default_rng(0)
    heads: Heads = Heads().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(heads.parameters(), RATE, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps, pct_start=0.08)
    for step in tqdm(range(steps), "training"):
        if step == steps // 8:  # A batch has one shape, and so often one kind, whose statistics must not stick.
            for module in heads.modules():
                module.training = not isinstance(module, nn.BatchNorm2d)
        alike = odds * (shapes == shapes[rng.choice(len(odds), p=odds / odds.sum())]).all(1)
        batch = [samples[index] for index in rng.choice(len(odds), BATCH, p=alike / alike.sum())]
        features, images, shares, truth = (torch.stack(part).float() for part in zip(*batch, strict=True))
        with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
            logits, nearness = heads(features.contiguous(memory_format=torch.channels_last) / LEVELS, images)
        optimiser.zero_grad()
        loss_of(logits.float(), nearness.float(), shares, truth).backward()
        nn.utils.clip_grad_norm_(heads.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return heads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "prepared", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--pictures", type=int, default=1300, help="how many pictures get obstacles and light")
    parser.add_argument("--steps", type=int, default=1800)
    options, dino, kinds = parser.parse_args(), Features(), defaultdict(list)
    for kind, image, space, depth in tqdm(frames(options.data, options.prepared, options.pictures), "features"):
        kinds[kind].append(cached(dino, image, space, depth))
    heads = fit(kinds, options.steps)
    save_file({name: value.contiguous() for name, value in heads.state_dict().items()}, options.out)


if __name__ == "__main__":
    main()
