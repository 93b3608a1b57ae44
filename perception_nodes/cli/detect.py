"""Run a detector over images, a folder, or any number of videos and bags.

example:
  perception detect lanes drive.mp4 --video --out out/drive
  perception detect lanes fleet/* --jobs 8 --no-images --out out/fleet
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from perception_nodes.cli.camera_options import add_camera, camera_of
from perception_nodes.cli.options import (
    add_settings,
    add_task,
    add_topic,
    add_workers,
    portable_settings,
    settings_of,
    workers_of,
)
from perception_nodes.core.errors import BAD_INPUT
from perception_nodes.core.images import IMAGE_SUFFIXES
from perception_nodes.evaluation.detection import Detected, DetectionJob, detect
from perception_nodes.evaluation.inputs import short_names
from perception_nodes.io.fingerprints import fingerprint
from perception_nodes.io.jobs import Failure, run_jobs
from perception_nodes.io.output_folder import RESULTS, VIDEO
from perception_nodes.tasks import TASKS


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="images, folders of images, videos or bags")
    text = f"for {RESULTS} and the images; each of several recordings gets a folder in it"
    add("--out", type=Path, required=True, metavar="DIR", help=text)
    add_topic(parser)
    add("--sequence", action="store_true", help="a folder's images follow each other")
    add("--no-images", action="store_true", help="write no masks and overlay pictures")
    add("--video", action="store_true", help=f"also write the overlays as {VIDEO}")
    add_workers(parser)
    add_settings(parser)
    add_camera(parser)


def run(options: Namespace, on_result: Callable[[], None] = lambda: None) -> int:
    how = options.topic, options.sequence, not options.no_images, options.video, camera_of(options)
    job = DetectionJob(options.task, settings_of(options), options.inputs, options.out, *how)
    if len(job.paths) > 1 and not all(path.suffix.lower() in IMAGE_SUFFIXES for path in job.paths):
        return _run_all([replace(job, paths=[p], out=job.out / name) for p, name in short_names(job.paths)], options)
    if options.scheduler:
        return _run_all([job], options)
    # Of several recordings each keeps to one core, so that --jobs says how many are used.
    return _report(job, detect(replace(job, spare_core=True), on_result))


def _run_all(jobs: list[DetectionJob], options: Namespace) -> int:
    workers, status = workers_of(options), 0
    TASKS[options.task].detector(**jobs[0].settings)  # A bad model is one error, now, and not one for each recording.
    for number, outcome in run_jobs(detect, [_portable(job) for job in jobs], workers):
        status = max(status, _report(jobs[number], outcome))
    return status


def _portable(job: DetectionJob) -> DetectionJob:
    """A job that means the same in any working folder, and knows its own results."""
    settings, files = portable_settings(job.task, job.settings)
    job = replace(job, settings=settings, paths=[path.absolute() for path in job.paths], out=job.out.absolute())
    return replace(job, fingerprint=fingerprint(job, [*job.paths, *files]))


def _report(job: DetectionJob, outcome: Detected | Failure) -> int:
    """Prints how a job went, and gives the exit status that this calls for."""
    if isinstance(outcome, Failure):
        print(f"perception: {outcome.about(job.paths[0])}", file=sys.stderr)
        return BAD_INPUT
    written = f"{job.out / RESULTS}" + f", {job.out / VIDEO}" * job.video
    print(f"{outcome.frames} frame{'s' * (outcome.frames != 1)}{', done earlier' * outcome.earlier}: {written}")
    bad = f"{outcome.bad_frames} of {outcome.frames} frames are bad, the first: {outcome.first_fault}"
    if complaint := outcome.partial or (bad if outcome.bad_frames else ""):
        print(f"perception: {complaint}", file=sys.stderr)
    if outcome.metres_warning:
        print(f"perception: {job.paths[0]}: {outcome.metres_warning}", file=sys.stderr)
    return BAD_INPUT if outcome.partial else 0
