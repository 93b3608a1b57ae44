"""Following the track through switches: on exact maps, and with the shipped weights."""

import json
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest

from perception_nodes import RailDetector
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import rescale, x_at
from perception_nodes.core.settings import ModelSettings
from perception_nodes.data.synthetic.paint import noise
from perception_nodes.data.tallies import Output
from perception_nodes.models.targets import pooled
from perception_nodes.rail import metrics
from perception_nodes.rail.data.forks import forks
from perception_nodes.rail.data.layout import Turnout
from perception_nodes.rail.data.retouching import add_turnout
from perception_nodes.rail.geometry import TrackMap
from perception_nodes.rail.labels import Label, Track
from perception_nodes.rail.model.targets import route_maps
from perception_nodes.rail.result import RailResult, Switch
from perception_nodes.rail.routing import Router, Sighting
from perception_nodes.rail.switch_reader import SwitchReader
from perception_nodes.rail.tracking import SwitchTracker

from helpers import detector, scene

LEFT, RIGHT, NONE = np.array([0.999, 0.001, 0]), np.array([0.001, 0.999, 0]), np.array([0, 0, 1.0])


def exact_maps(label):
    return *route_maps(label), pooled(label.shares()[0], 2)


def route_on(reachable, forked, rails, directions):
    tracks, answers = TrackMap(reachable), iter(directions)
    first = tracks.first()
    return first and Router(tracks, forked, rails, 0.5).follow(first, lambda _: next(answers, "unknown"))


def errors_in_gauges(way, label):
    left, right = (rescale(side, (label.size[0] // 2, label.size[1] // 2), label.size) for side in way.sides)
    true_left, true_right = (x_at(rail, left[:, 1]) for rail in (label.ego.left, label.ego.right))
    errors = np.maximum(np.abs(left[:, 0] - true_left), np.abs(right[:, 0] - true_right)) / (true_right - true_left)
    return errors[(true_right - true_left > 20) & (true_left > 0) & (true_right < label.size[0] - 1)]


def test_exact_maps_give_the_true_route():
    passed = []
    for seed in range(70):
        label = scene("rail", seed)[1]
        on_route = [fork for fork in forks(label) if fork.on_route]
        if label.ego and (route := route_on(*exact_maps(label), [fork.direction for fork in on_route])):
            errors = errors_in_gauges(route.way, label)
            assert errors.max(initial=0) < (0.2 if on_route else 0.05), seed
            assert np.median(errors) < 0.06, seed
            passed.append(sum(2 * route.way.rows[-1] < fork.branch.rows[fork.frog] for fork in on_route))
    assert passed.count(1) >= 10
    assert passed.count(2) >= 1


def test_an_unread_switch_ends_the_certain_part_of_the_route():
    checked = 0
    for seed in range(40):
        label = scene("rail", seed)[1]
        if (found := forks(label)) and (route := route_on(*exact_maps(label), [])):
            assert (2 * route.way.rows[route.doubt < 0.2] > found[0].row - 2).all()
            checked += 1
    assert checked >= 10


def test_a_short_gap_is_bridged_and_a_long_one_is_not():
    reachable, *others = exact_maps(replace(label := scene("rail")[1], tracks=[label.ego]))
    whole = route_on(reachable, *others, []).way
    reachable[-22:-20] = 0
    assert np.abs(route_on(reachable, *others, []).way.left - whole.left).max() < 0.5
    reachable[-30:-20] = 0
    assert len(route_on(reachable, *others, []).way) == 20


def test_any_maps_give_a_well_formed_route():
    rng, routes = np.random.default_rng(0), 0
    for _ in range(200):
        maps = [np.clip(noise(rng, (60, 40), rng.uniform(3, 40)) + rng.uniform(-1, 1), 0, 1) for _ in range(3)]
        if route := route_on(*maps, rng.choice(["left", "right"], 9)):
            routes += 1
            assert len(route.doubt) == len(route.way)
            assert (np.diff(route.way.rows) == -1).all()
            assert (route.way.widths > 0).all()
    assert routes > 80


def test_only_a_facing_switch_is_a_fork():
    def track(near, far, rows=(90, 10), ego=False):
        left = np.array([[near, rows[0]], [far, rows[1]]], float)
        return Track(ego, left, left + np.array([20, 0]))

    def found(*others):
        label = Label(np.zeros((100, 200), np.uint8), [track(50, 50, ego=True), *others])
        return [(fork.row, fork.direction, fork.on_route) for fork in forks(label)]

    assert found(track(50, 90, (60, 10))) == [(60, "left", True)]
    assert found(track(50, 10, (60, 10))) == [(60, "right", True)]
    assert found(track(74, 130, (30, 10)), track(50, 90, (60, 10))) == [(60, "left", True), (30, "left", False)]
    assert found(track(110, 110)) == found(track(110, 50)) == found(track(56, 0)) == []  # parallel, trailing, crossing


@pytest.mark.parametrize("reach", [-4, 4])
@pytest.mark.parametrize("diverts", [False, True])
def test_the_gap_is_on_the_side_that_the_train_turns_to(reach, diverts):
    """A wheel's flange passes through the gap, along the stock rail."""
    rail, shift, _ = Turnout(10, reach, 60, 0.18, True, diverts).open_blade(np.array([10.01]))
    assert rail == (np.sign(reach) if diverts else -np.sign(reach))
    assert shift * rail == pytest.approx(-0.18, abs=0.005)


def sighting(passed=False, certain=True, divides=True, inner_rail_score=1):
    return Sighting(0, 0, None, passed, certain, divides, inner_rail_score)


def readings(*frames):
    tracker, odds = SwitchTracker(0.95), []
    for gauge, passed, probabilities in frames:
        tracker.next_frame(0.05)
        odds.append(tracker.sight(sighting(passed), gauge, probabilities).odds)
    return odds


@pytest.mark.parametrize(
    ("others", "least", "most"), [([0.6, 0.4, 0], 0.5, 0.8), ([0.97, 0.03, 0], 0.95, 1), (NONE, 0.95, 1)]
)
def test_a_doubtful_reading_must_hold_on_other_patches_that_show_blades(others, least, most):
    reader, rows = SwitchReader(ModelSettings()), np.arange(359, 100, -1.0)
    answers = iter(np.array([[0.96, 0.04, 0], others, others]))

    def classifier(patch):
        return {"direction": next(answers)}

    classifier.card, reader.classifier = reader.classifier.card, classifier
    left, _, _ = reader.read(scene("rail")[0], Corridor(rows, 370 - rows / 2, 270 + rows / 2), 60, 2)
    assert least < left < most


@pytest.mark.parametrize(("at_toe", "is_read"), [([0.65, 0, 0.35], False), ([0.8, 0, 0.2], True)])
def test_blades_in_a_far_patch_count_only_if_the_toes_patch_shows_them_too(at_toe, is_read, monkeypatch):
    def classifier(gauge):
        return {"direction": np.array([1, 0, 0] if gauge < 60 else at_toe if gauge == 60 else NONE)}

    reader = SwitchReader(ModelSettings())
    classifier.card, reader.classifier = reader.classifier.card, classifier
    monkeypatch.setattr("perception_nodes.rail.switch_reader.cut_patch", lambda image, track, gauge, size: gauge)
    assert (reader.read(None, None, 60, 2)[0] > 0.95) == is_read


def test_evidence_adds_up_but_not_without_bound():
    likely, slightly = (readings(*[(40, False, np.array([1 - p, p, 0]))] * 30) for p in (0.9, 0.7))
    assert likely[0] < np.log(19) < likely[-1]
    assert max(slightly) < np.log(19)


def test_one_misleading_frame_is_unknown_and_does_not_derail_the_next():
    odds = readings(*[(40, False, RIGHT)] * 3, (42, False, LEFT), (44, False, RIGHT))
    assert odds[3] == 0
    assert odds[4] > 5
    assert readings(*[(40, False, RIGHT)] * 3, *[(42, False, LEFT)] * 3)[-1] < -5  # the switch was thrown


def test_a_reading_outlasts_the_blades_for_a_while_and_serves_no_other_switch():
    odds = readings(*[(80, False, RIGHT)] * 3, *[(90, True, NONE)] * 200)
    assert odds[40] > np.log(19) > odds[-1]
    assert readings(*[(80, False, RIGHT)] * 3, *[(90, True, LEFT)] * 200)[3:] == [0] * 200
    assert readings(*[(80, False, RIGHT)] * 3, (30, False, NONE))[-1] == 0


ROWS = np.arange(719.0, 370, -1)
TRACK = Corridor(ROWS, 640 - 0.3 * (ROWS - 360), 640 + 0.3 * (ROWS - 360))
PIXEL_METRES = 1500  # The gauge in pixels times the distance in metres; the lowest row lies 7 m ahead.


def test_a_switch_is_tracked_through_dropouts_until_it_is_passed():
    rng = np.random.default_rng(0)
    for speed in rng.uniform(8, 25, 20):
        tracker, found, truth = SwitchTracker(0.95), [], np.arange(40, -6, -speed / 30)
        for number, metres in enumerate(truth):
            tracker.next_frame(1 / 30)
            gauge = min(TRACK.widths[0], PIXEL_METRES / max(metres, 1) * rng.normal(1, 0.02))
            if 12 <= number < 19:
                assert tracker.lost_gauge() == pytest.approx(PIXEL_METRES / truth[11], rel=0.1)
            else:
                tracker.sight(sighting(gauge == TRACK.widths[0]), gauge, RIGHT)
            (switch,) = tracker.switches(TRACK, (1280, 720))
            assert switch.direction == "right"
            found.append(switch.remaining_share * PIXEL_METRES / (0.6 * (switch.toe[1] - 360)))
        assert found[25:] == pytest.approx(truth[25:].clip(0), abs=1.5)
        tracker.next_frame(1 / 30)
        assert not tracker.switches(TRACK, (1280, 720))


def test_a_switch_is_reported_if_its_blades_are_read_or_the_maps_are_plain():
    def reported(*sightings):
        tracker = SwitchTracker(0.95)
        for each in sightings:
            tracker.sight(*each)
        return len(tracker.switches(TRACK, (1280, 720)))

    for certain, divides in product((False, True), repeat=2):
        found = [reported((sighting(False, certain, divides), 60, x)) for x in (NONE, np.array([0, 0.96, 0]), RIGHT)]
        assert found == [certain and divides, certain and divides, True]


def test_a_fork_without_blades_or_an_inner_rail_is_not_reported_but_is_remembered():
    tracker, counts = SwitchTracker(0.95), []
    for score in 0.1, 0.1, None, 0.9, 0.1:
        tracker.next_frame(1 / 30)
        if score:
            tracker.sight(sighting(inner_rail_score=score), 60, NONE)
        counts.append((len(tracker.switches(TRACK, (1280, 720))), tracker.lost_gauge()))
    assert counts == [(0, 0), (0, 0), (0, 60), (1, 0), (1, 0)]


def test_what_appears_beyond_the_switch_under_the_train_is_not_read_until_its_frog_is_gone():
    tracker, said = SwitchTracker(0.95), []
    tracker.sight(sighting(passed=True), 215, RIGHT)
    for _ in range(4):
        tracker.next_frame(0.2)
        said.append(tracker.direction(tracker.sight(sighting(), 60, LEFT)))
    assert said == ["unknown"] * 3 + ["left"]


def test_no_facing_switch_is_reported_on_plain_track_or_at_a_trailing_one(data):
    for number in 382, 735:
        assert not detector("rail")(cv2.imread(str(data / f"rail/suburban_drive/{number:04}.webp"))).switches


def test_no_switch_is_reported_where_blurred_snow_widens_the_track(data):
    assert not detector("rail")(cv2.imread(str(data / "rail/nordland/images/w18500.webp"))).switches


def test_one_sighting_is_not_held_and_lends_no_weight_to_later_blades():
    tracker, said = SwitchTracker(0.95), []
    faint, likely = sighting(certain=False, divides=False), np.array([0, 0.98, 0])
    for seen in (sighting(), 30, NONE), None, (faint, 30, NONE), (faint, 30, likely):
        tracker.next_frame(1 / 30)
        if seen:
            tracker.sight(*seen)
        said.append([switch.direction for switch in tracker.switches(TRACK, (1280, 720))])
    assert said == [["unknown"], [], [], []]


def test_no_switch_is_read_in_a_sequence_on_plain_track(data):
    run, folder = RailDetector(), data / "rail/suburban_drive"
    found = [run(cv2.imread(str(folder / f"{n:04}.webp")), n / 30).switches for n in range(375, 392)]
    assert {switch.direction for switches in found for switch in switches} <= {"unknown"}
    assert sum(map(len, found)) <= 1


def test_the_overlay_tells_the_directions_apart():
    image = np.full((360, 640, 3), 100, np.uint8)
    switches = [
        Switch((300, 200, 340, 220), *read, (320, 215)) for read in (("left", 1), ("right", 1), ("right", 0.96))
    ]
    switches.append(replace(switches[0], direction="unknown", confidence=0))
    assert len({RailResult(640, 360, "ok", switches=[each]).overlay(image).tobytes() for each in switches}) == 4


@cache
def is_plain(seed):
    label = scene("rail", seed, (160, 90))[1]
    return bool(label.ego) and len(label.tracks) == 1


def plain_scenes_with_turnouts(count):
    rng = np.random.default_rng(0)
    for seed in range(100, 1000):
        if is_plain(seed):
            image, label = scene("rail", seed, (1280, 720))
            add_turnout(rng, image, label, True, 2)
            if (found := forks(label)) and found[0].blades_in_view:
                yield image, label
                if not (count := count - 1):
                    return


def test_switches_are_read_and_a_mirror_swaps_them():
    totals, swapped = {}, {"left": "right", "right": "left"}
    for image, label in plain_scenes_with_turnouts(16):
        result, truth = detector("rail")(image), forks(label)[0].direction
        for name, tally in metrics.score(Output(result.to_json(), {"mask": result.mask()}), label).items():
            totals[name] = totals.get(name, 0) + tally
        mirrored = [switch.direction for switch in detector("rail")(cv2.flip(image, 1)).switches[:1]]
        assert truth not in mirrored
        if result.switches and result.switches[0].direction == truth:
            totals["swapped"] = totals.get("swapped", 0) + np.array([mirrored == [swapped[truth]], 1])
    figures = metrics.summarise(totals)
    assert figures["switch_right"] >= 0.75
    assert figures["swapped"] >= 0.8  # the rest are unknown in the mirror
    assert figures["switch_wrong"] == figures["switches_overrun"] == 0


def test_the_safe_area_ends_at_an_unknown_switch():
    unsure, ended = RailDetector(switch_confidence=1.0), 0
    for image, _ in plain_scenes_with_turnouts(5):
        if (result := unsure(image)).switches:
            assert result.switches[0].direction == "unknown"
            assert (result.safe_area[:, 1] > result.switches[0].toe[1]).all()
            ended += 1
    assert ended >= 4


def test_real_facing_switches_are_read_and_never_wrong(data):
    for switch in json.loads((Path(__file__).parent / "data/real_switches.json").read_text())["facing"]:
        video, run, said = cv2.VideoCapture(str(data / switch["video"])), RailDetector(), []
        for number in range(switch["frames"][1] + 1):
            image = video.read()[1]
            if number >= switch["frames"][0]:
                said += [found.direction for found in run(image, number / 30).switches[:1]]
        assert set(said) - {"unknown"} == {switch["direction"]}
        assert said.count(switch["direction"]) >= 0.7 * (switch["frames"][1] - switch["frames"][0] + 1)
