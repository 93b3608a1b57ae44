"""Run a detector over an image, a folder, a video or a bag.

example:
  perception detect lanes drive.mp4 --video --out out/drive
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from perception_nodes.cli.options import add_settings, add_task, add_topic, settings_of
from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import replacing
from perception_nodes.core.images import write_image
from perception_nodes.core.result import Result
from perception_nodes.evaluation.inputs import Frame, open_input
from perception_nodes.io.progress import progress
from perception_nodes.io.video import video_file
from perception_nodes.tasks import TASKS, AnyDetector

VIDEO = "overlay.mp4"


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    parser.add_argument("input", type=Path, metavar="INPUT", help="an image, a folder of images, a video or a bag")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results.jsonl and the images")
    add_topic(parser)
    parser.add_argument("--sequence", action="store_true", help="a folder's images follow each other")
    parser.add_argument("--no-images", action="store_true", help="write no masks and overlay pictures")
    parser.add_argument("--video", action="store_true", help=f"also write the overlays as {VIDEO}")
    add_settings(parser)


def run(options: Namespace, on_result: Callable[[], None] = lambda: None) -> None:

    source = open_input(options.input, options.topic, options.sequence)
    detector = TASKS[options.task].detector(**settings_of(options))
    out, folders = options.out, (*detector.result_type.maps, "overlay")
    held = (options.input if options.input.is_dir() else options.input.parent).resolve()
    if not options.no_images and held in [(out / name).resolve() for name in folders]:
        raise PerceptionError(f"{options.input}: the images written to {out} would replace this input")
    if options.video and options.input.resolve() == (out / VIDEO).resolve():
        raise PerceptionError(f"{options.input}: the video written to {out} would replace this input")
    frames, faults, cut_short = 0, [], None
    # Input that yields nothing must not cost the user an earlier run's results.
    with (
        replacing(out / "results.jsonl") as draft,
        draft.open("w", encoding="utf-8") as lines,
        video_file(out / VIDEO, source.rate()) if options.video else nullcontext() as film,
    ):
        try:
            for frame in progress(source.frames, source.count, "detecting"):
                result = _detect(detector, frame, None if options.no_images else out, film)
                print(json.dumps({"frame": frame.name, **result.to_json()}), file=lines)
                frames += 1
                on_result()
                if result.status == "bad_frame":
                    faults.append(result.reason if frame.name in result.reason else f"{options.input}: {result.reason}")
        except (PerceptionError, KeyboardInterrupt) as error:
            cut_short = error
        if len(faults) == frames:
            raise cut_short or PerceptionError(faults[0])
    if cut_short:
        raise cut_short
    if faults:
        print(f"perception: {len(faults)} of {frames} frames are bad, the first: {faults[0]}", file=sys.stderr)
    print(f"{frames} frame{'s' * (frames != 1)}: {out / 'results.jsonl'}" + f", {out / VIDEO}" * options.video)


def _detect(detector: AnyDetector, frame: Frame, out: Path | None, film: Callable[[Image], None] | None) -> Result:
    """One frame's result. Its images go into `out`, and its overlay to `film`."""
    image, result = detector.decode_and_detect(frame.decode, frame.seconds)
    if image is None:
        return result
    if out or film:
        overlay = result.overlay(image)
    if out:
        for name in result.maps:
            write_image(out / name / f"{frame.name}.png", result.map(name))
        write_image(out / "overlay" / f"{frame.name}.jpg", overlay)
    if film:
        film(overlay)
    return result
