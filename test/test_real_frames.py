"""The shipped weights on real test frames that were cropped, or had hazards put into them. `-s` prints the figures."""

import runpy
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from perception_nodes.cli.options import labelled_frames
from perception_nodes.core.arrays import OBSTACLE, SKY
from perception_nodes.core.images import list_images, read_image
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.stage import obstruct
from perception_nodes.data.tallies import safe_way_tallies
from perception_nodes.data.warp import AffineWarp
from perception_nodes.edges.data import augmentation
from perception_nodes.edges.metrics import score
from perception_nodes.evaluation.outputs import output_of
from perception_nodes.lanes.geometry import ego_lane
from perception_nodes.lanes.metrics import tusimple

from helpers import detector
from prepare_data import save_assets

TOOL = Path(__file__).parents[1] / "tools/score_uav.py"
# Of a 1280 x 720 frame: left, top, width and height of what is kept, and the scale.
CAMERAS = {
    "as it is": (0, 0, 1280, 720, 1),
    "4:3": (160, 0, 960, 720, 1),
    "2.8:1": (0, 180, 1280, 456, 1),
    "halved": (0, 0, 1280, 720, 0.5),
    "grey": (0, 0, 1280, 720, 1),
}


def lane_accuracy(image, label, camera):
    """Scored in the original's pixels, on the rows and points that stay visible."""
    left, top, width, height, scale = CAMERAS[camera]
    seen = cv2.resize(image[top : top + height, left : left + width], None, None, scale, scale, cv2.INTER_AREA)
    result = detector("lanes")(cv2.cvtColor(seen, cv2.COLOR_BGR2GRAY) if camera == "grey" else seen)
    back = AffineWarp(
        np.array([[1 / scale, 0, left + 0.5 / scale - 0.5], [0, 1 / scale, top + 0.5 / scale - 0.5]]), None
    )
    label = replace(label, rows=label.rows[(label.rows >= top) & (label.rows < top + height)])

    def visible(lines):
        columns = [np.where((x >= left) & (x < left + width), x, -2) for x in map(label.sample, lines)]
        return [x for x in columns if (x >= 0).sum() > 1]

    return tusimple(visible(back.points(lane.points) for lane in result.lanes), visible(label.lines), label.rows, 1280)[
        0
    ]


def test_lanes_hold_up_with_another_camera(data):
    frames = [frame.load() for frame in labelled_frames("lanes", data / "lanes/tusimple/test.jsonl")]
    accuracy = {camera: np.mean([lane_accuracy(*frame, camera) for frame in frames]) for camera in CAMERAS}
    print(accuracy)
    assert min(accuracy.values()) >= accuracy["as it is"] - 0.03


def test_wires_and_aircraft_against_real_skies_are_not_in_the_safe_area(data):
    rng, overlaps = np.random.default_rng(0), {augmentation.wires: [], augmentation.aircraft: []}
    for frame in 2 * labelled_frames("edges", data / "edges/horizon_uav/test.jsonl"):
        clear = frame.load()
        for draw, found in overlaps.items():
            image, label = deepcopy(clear)
            sky = label.space == SKY
            draw(rng, image, label)
            hazard = sky & (label.space == OBSTACLE)
            if max(cv2.boundingRect(hazard.view(np.uint8))[2:]) >= 4:
                found.append((polygon_mask(detector("edges")(image).safe_area, label.size) & hazard).any())
    print({draw.__name__: (int(sum(found)), len(found)) for draw, found in overlaps.items()})
    for found in overlaps.values():
        assert len(found) > 100
        assert np.mean(found) <= 0.01


def test_indoors_nothing_is_safe_and_the_poles_are_outlined(data):
    video, outlined = cv2.VideoCapture(str(data / "edges/videos/indoor_poles.mp4")), []
    for image in (image for number in range(300) if (image := video.read()[1]) is not None and number % 10 == 0):
        result = detector("edges")(image)
        assert not len(result.safe_area)
        blue, _, red = cv2.split(image.astype(np.int16))
        pole = cv2.morphologyEx((red > blue + 40).view(np.uint8), cv2.MORPH_OPEN, np.ones((25, 5), np.uint8))
        sides = np.diff(pole, axis=1, prepend=pole[:, :1]) != 0
        outlined += list(cv2.dilate(result.mask(), np.ones((7, 7), np.uint8))[sides] > 0)
    print(f"{np.mean(outlined):.3f} of the poles' sides are edges")
    assert len(outlined) > 1000
    assert np.mean(outlined) > 0.7


@pytest.mark.parametrize(("task", "sets"), [("lanes", ["bsds500", "horizon_uav"]), ("rail", ["bsds500", "camvid"])])
def test_real_pictures_of_other_things_have_no_safe_area(task, sets, data):
    frames = [frame for name in sets for frame in labelled_frames("edges", data / "edges" / name / "test.jsonl")]
    offered = [len(detector(task)(cv2.imread(str(frame.path))).safe_area) > 0 for frame in frames]
    assert np.mean(offered) <= 0.02


@pytest.mark.parametrize(("task", "name"), [("lanes", "lanes/tusimple"), ("rail", "rail/nordland")])
def test_obstacles_pasted_on_real_frames_end_the_safe_area(task, name, data, tmp_path):
    streets = labelled_frames("edges", data / "edges/camvid/test.jsonl")
    save_assets(streets[:10], streets, tmp_path)
    rng, assets, tally = np.random.default_rng(0), Assets(tmp_path), 0
    for frame in labelled_frames(task, data / name / "test.jsonl") * 3:
        image, label = frame.load()
        if way := ego_lane(label.lines, len(image)) if task == "lanes" else label.corridor(label.ego):
            obstruct(rng, assets, image, label.space, way, 3.5 if task == "lanes" else 1.5)
            safe = polygon_mask(detector(task)(image).safe_area, label.size)
            tally += safe_way_tallies(safe, way, label.space)["obstacles_overrun"]
    print("{}: {:.0f} of {:.0f} obstacles overrun".format(task, *tally))
    assert tally[1] > 100
    assert tally[0] / tally[1] <= 0.02


def test_nearness_orders_real_depths_in_colour_and_in_grey(data):
    frames = [frame.load() for frame in labelled_frames("edges", data / "depth/middlebury/test.jsonl")]
    for name, camera in {"colour": np.copy, "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)}.items():
        tally = sum(
            score(output_of(detector("edges")(camera(image))), label)["nearness_order"] for image, label in frames
        )
        print(f"{name}: {tally[0] / tally[1]:.3f} of the pairs are in order")
        assert tally[0] / tally[1] >= 0.8


def test_time_to_contact_on_real_flights(data):
    figures = runpy.run_path(str(TOOL))["contact"](detector("edges"), data / "edges/approaches/drone.jsonl")
    print(figures)
    assert np.divide(*figures["right"]) >= 0.55
    assert np.divide(*figures["warnings when played backwards"]) <= 0.05


@pytest.mark.parametrize(("kind", "most"), [("cut-outs", 0.01), ("rocks", 0.01)])
def test_things_on_real_track_are_seldom_overrun(kind, most, data):
    tool = runpy.run_path(str(TOOL.with_name("score_stops.py")))
    make = tool["makers"](data / "cutouts/test")[kind]
    assert np.mean(list(tool["overruns"](detector("rail"), [data / "rail/nordland/test.jsonl"], make))) <= most


def test_track_with_a_reaction_rail_is_often_safe(data):
    areas = [detector("rail")(read_image(path)).safe_area for path in list_images(data / "rail/skytrain")]
    assert sum(len(area) > 0 for area in areas) >= 6
