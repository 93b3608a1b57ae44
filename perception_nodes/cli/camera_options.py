"""The options that describe a recording's camera."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from perception_nodes.cli.options import number
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.core.settings import Checked, is_unset
from perception_nodes.evaluation.survey import CameraOptions
from perception_nodes.io.calibration import LensOptions, read_intrinsics
from perception_nodes.rail.metres import TrackSettings


def add_lens(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the lens, where a bag has no CameraInfo or a wrong one")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--camera-info", type=Path, metavar="FILE", help="a calibration in YAML")
    either.add_argument("--fov", type=number(float, 5, 165), metavar="DEGREES", help="the horizontal field of view")
    text = "whether distortion is still in the pictures; auto takes a topic with `rect` in its name as rectified"
    group.add_argument("--image-geometry", choices=("auto", "raw", "rectified"), default="auto", help=text)


def lens_of(options: Namespace) -> LensOptions:
    intrinsics = read_intrinsics(options.camera_info) if options.camera_info else None
    return LensOptions(intrinsics, options.fov, options.image_geometry)


def add_camera(parser: ArgumentParser) -> None:
    add_lens(parser)
    group = parser.add_argument_group("the mounting, for metres; TF is a bag's /tf_static")
    for definition in (*fields(MountingSettings), *fields(TrackSettings)):
        text = definition.metadata["help"] + ("" if is_unset(definition.default) else f" Default {definition.default}.")
        group.add_argument(
            "--" + definition.name.replace("_", "-"), type=type(definition.default), metavar="", help=text
        )


def camera_of(options: Namespace) -> CameraOptions:
    def given(kind: type[Checked]) -> dict[str, Any]:
        return {each.name: value for each in fields(kind) if (value := getattr(options, each.name)) is not None}

    return CameraOptions(
        lens_of(options), MountingSettings(**given(MountingSettings)), TrackSettings(**given(TrackSettings))
    )
