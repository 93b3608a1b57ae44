"""Run a detector over an image, a folder, a video or a bag.

example:
  perception detect lanes drive.mp4 --out out/drive
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from perception_nodes.cli.options import add_settings, add_task, add_topic, settings_of
from perception_nodes.core.errors import BadFrameError, PerceptionError
from perception_nodes.core.images import write_image
from perception_nodes.tasks import part


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    parser.add_argument("input", type=Path, metavar="INPUT", help="an image, a folder of images, a video or a bag")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results.jsonl and the images")
    add_topic(parser)
    parser.add_argument("--sequence", action="store_true", help="a folder's images follow each other")
    parser.add_argument("--no-images", action="store_true", help="write only results.jsonl")
    add_settings(parser)


def run(options: Namespace) -> None:
    from perception_nodes.evaluation.inputs import open_input

    source = open_input(options.input, options.topic, options.sequence)
    detector = part(options.task, "detector").Detector(**settings_of(options))
    out, folders = options.out, (*detector.result_type.maps, "overlay")
    held = (options.input if options.input.is_dir() else options.input.parent).resolve()
    if not options.no_images and held in [(out / name).resolve() for name in folders]:
        raise PerceptionError(f"{options.input}: the images written to {out} would replace this input")
    out.mkdir(parents=True, exist_ok=True)
    frames, faults = 0, []
    with (out / "results.jsonl").open("w", encoding="utf-8") as lines:
        for frame in tqdm(source.frames, total=source.count or None, unit="frame", delay=1, disable=None):
            frames += 1
            try:
                image = frame.decode()
                result = detector(image, frame.seconds)
            except BadFrameError as error:
                result = detector.nothing((0, 0), "bad_frame", str(error))
                faults.append(str(error) if str(options.input) in str(error) else f"{options.input}: {error}")
            print(json.dumps({"frame": frame.name, **result.to_json()}), file=lines)
            if not options.no_images and result.status != "bad_frame":
                for name in result.maps:
                    write_image(out / name / f"{frame.name}.png", getattr(result, name)())
                write_image(out / "overlay" / f"{frame.name}.jpg", result.overlay(image))
    if faults and len(faults) == frames:
        raise PerceptionError(faults[0])
    if faults:
        print(f"perception: {len(faults)} of {frames} frames are bad, the first: {faults[0]}", file=sys.stderr)
    print(f"{frames} frame{'s' * (frames != 1)}: {out / 'results.jsonl'}")
