from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.turn import Turn
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint

K = np.array([[800.0, 0, 650], [0, 810, 350], [0, 0, 1]])
MODELS = {
    "plumb_bob": [-0.3, 0.1, 0.001, -0.002, -0.01],
    "rational_polynomial": [0.5, -0.05, 0.001, 0.0005, 0.002, 0.85, 0.04, 0.001],
    "equidistant": [-0.03, 0.01, -0.004, 0.0005],
}


def info(k=K, size=(1280, 720), model="plumb_bob", d=(), binning=(0, 0), roi=(0, 0, 0, 0)):
    return SimpleNamespace(
        width=size[0],
        height=size[1],
        k=k.ravel(),
        p=np.column_stack([k, np.zeros(3)]).ravel(),
        d=d,
        distortion_model=model,
        binning_x=binning[0],
        binning_y=binning[1],
        roi=SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))),
    )


def test_rendered_ground_comes_back_in_metres():
    rng = np.random.default_rng(0)
    for _ in range(30):
        view = Viewpoint.random(rng, (640, 360), (1, 3), (45, 100))
        right, ahead = rng.uniform(-4, 4, 10), rng.uniform(5, 50, 10)
        pixels = Ground(view, np.zeros_like(DISTANCES), 0).project(right, ahead)
        k = np.array([[view.focal, 0, 319.5], [0, view.focal, 179.5], [0, 0, 1]])
        lens = Lens.from_camera_info(info(k, (640, 360)), (640, 360), False)
        found = Mounting(camera_height=view.height, camera_pitch=view.pitch).on_ground(lens.rays(pixels))
        assert found == pytest.approx(np.column_stack([ahead, -right]), abs=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_distortion_is_undone(model):
    d, still = np.array(MODELS[model]), np.zeros(3)
    lens = Lens.from_camera_info(info(model=model, d=d), (1280, 720), False)
    for x, y in np.random.default_rng(0).uniform((-0.75, -0.4), (0.75, 0.4), (40, 2)):
        project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
        pixel = project(np.array([[[x, y, 1.0]]]), still, still, K, d)[0][0]
        assert lens.rays(pixel)[0] == pytest.approx([x, y, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("model", "sent", "meant"),
    [
        ("plumb_bob", [*MODELS["plumb_bob"], 0, 0, 0], "plumb_bob"),
        ("plumb_bob", MODELS["rational_polynomial"], "rational_polynomial"),
        ("rational_polynomial", MODELS["plumb_bob"], "plumb_bob"),
        ("equidistant", [*MODELS["equidistant"], 0], "equidistant"),
    ],
)
def test_coefficients_as_drivers_send_them(model, sent, meant):
    def lens(model, d):
        return Lens.from_camera_info(info(model=model, d=d), (1280, 720), False)

    assert lens(model, sent) == lens(meant, MODELS[meant])
    assert lens(model, [-0.1]) == lens(model, [-0.1, 0, 0, 0])
    assert lens(model, []).fisheye == (model == "equidistant")


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize("model", MODELS)
def test_a_turned_picture_its_pixels_and_its_lens_agree(model, quarters):
    turn, rng = Turn(quarters), np.random.default_rng(quarters)
    picture, places = rng.integers(0, 255, (7, 12), np.uint8), rng.integers(0, (12, 7), (20, 2))
    moved = turn.points(places, (12, 7)).astype(int)
    assert np.array_equal(turn.picture(picture)[moved[:, 1], moved[:, 0]], picture[places[:, 1], places[:, 0]])
    assert np.array_equal(turn.back.picture(turn.picture(picture.astype(">u2"))), picture)
    d = MODELS[model] + [0.002, -0.001, 0.003, 0.001] * (model == "rational_polynomial")
    lens, pixels = Lens.from_camera_info(info(model=model, d=d), (1280, 720), False), rng.uniform(100, 600, (20, 2))
    found = lens.turned(turn, (1280, 720)).directions(turn.points(pixels, (1280, 720)))
    assert found == pytest.approx(turn.vectors(lens.directions(pixels)), abs=1e-5)


def test_a_rectified_image_ignores_the_distortion():
    lens = Lens.from_camera_info(info(d=MODELS["plumb_bob"]), (1280, 720), True)
    assert lens.rays(np.array([[1050.0, 350]]))[0] == pytest.approx([0.5, 0, 1])


@pytest.mark.parametrize(
    ("fields", "size", "pixel"),
    [
        ({}, (640, 360), (524.75, 255.75)),
        ({"binning": (2, 1)}, (640, 720), (524.75, 512)),
        ({"roi": (400, 200, 800, 400)}, (800, 400), (650, 312)),
        ({"roi": (400, 200, 800, 400), "binning": (2, 2)}, (400, 200), (324.75, 155.75)),
    ],
)
def test_rescaled_binned_and_cropped_images(fields, size, pixel):
    # Each pixel is (1050, 512) of the full sensor.
    assert Lens.from_camera_info(info(**fields), size, False).rays(np.array([pixel]))[0] == pytest.approx([0.5, 0.2, 1])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (info(np.zeros((3, 3))), "uncalibrated"),
        (info(size=(1280, 800)), "another shape"),
        (info(model="equidistant", d=[0.1] * 5), "at most 4 coefficients"),
        (info(d=[np.nan] * 5), "not finite"),
        (info(np.array([[3.6, 0, 640], [0, 3.6, 360], [0, 0, 1]])), "millimetres"),
        (info(model="double_sphere", d=[0.1, 0.2]), "unknown distortion model"),
    ],
)
def test_metres_are_not_invented(message, cause):
    with pytest.raises(PerceptionError, match=cause):
        Lens.from_camera_info(message, (1280, 720), False)


def test_mounting_follows_rep_103():
    def spot(ray=(0, 0, 1), **more):
        return Mounting(**{"camera_height": 2.0, "camera_pitch": np.pi / 4} | more).on_ground(np.array([ray], float))[0]

    assert spot() == pytest.approx([2, 0])
    assert spot(camera_yaw=np.pi / 2, camera_x=1.0, camera_y=0.5) == pytest.approx([1, 2.5])
    # With its right side down, a level camera sees the ground to its right.
    assert spot((0.5, 0, 1), camera_pitch=0.0, camera_roll=np.pi / 2) == pytest.approx([4, 0])


def test_a_polygon_that_passes_the_horizon_is_cut_at_the_range():
    rays = np.array([[-0.2, 0.5, 1], [-0.01, -0.1, 1], [0.01, -0.1, 1], [0.2, 0.5, 1]])
    corners = Mounting(camera_height=2.0, camera_pitch=0.0, max_range=30.0).on_ground(rays)
    assert corners[:, 0] == pytest.approx([4, 30, 30, 4])
