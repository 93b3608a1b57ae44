"""Our scorers against outside ones, and against cases worked out on paper."""

import cv2
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.tallies import Output, quotients, safe_way_tallies
from perception_nodes.edges import labels as edge_labels
from perception_nodes.edges import metrics as edge_metrics
from perception_nodes.edges.matching import Matcher
from perception_nodes.lanes.metrics import culane_matches, tusimple
from perception_nodes.rail import labels as rail_labels
from perception_nodes.rail import metrics as rail_metrics

from helpers import read_jsonl


def test_tusimple_score_of_a_peer(data):
    folder = data / "lanes/tusimple"
    found = {line["raw_file"]: line["lanes"] for line in read_jsonl(folder / "lstr_predictions.jsonl")}
    scores = [
        tusimple([*np.array(found[line["raw_file"]])], [*np.array(line["lanes"])], np.array(line["h_samples"]), 1280)
        for line in read_jsonl(folder / "test.jsonl")
    ]
    assert np.mean(scores, axis=0) == pytest.approx([0.9614, 0.0264, 0.0347], abs=5e-5)


def test_official_bsds_results(data):
    folder, totals = data / "edges/bsds500_scorer_check", {}
    for path in (folder / "strength").iterdir():
        strength = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        label = edge_labels.Label.parse({"edges": f"labels/{path.stem}.mat"}, folder, strength)
        tallies = edge_metrics.boundary_tallies(strength, Matcher(label.annotators), np.arange(1, 6) / 6)
        totals = {name: totals.get(name, 0) + value for name, value in tallies.items()}
    official = np.loadtxt(folder / "expected/eval_bdry.txt")
    assert edge_metrics.summarise(totals) == pytest.approx({"ods": official[3], "ois": official[6]}, abs=0.002)
    by_threshold = np.loadtxt(folder / "expected/eval_bdry_thr.txt")[:, 3]
    assert edge_metrics.f_measure(totals["curve"]) == pytest.approx(by_threshold, abs=0.002)


def test_tusimple_rules():
    rows, lane = np.arange(10.0), np.full(10, 100.0)
    assert tusimple([lane + 19], [lane], rows, 1280) == (1, 0, 0)
    assert tusimple([lane + 21], [lane], rows, 1280) == (0, 1, 1)
    assert tusimple([lane + 11], [lane], rows, 640) == (0, 1, 1)
    assert tusimple([lane + rows + 27], [lane + rows], rows, 1280) == (1, 0, 0)  # 20 / cos 45 degrees = 28.3
    assert tusimple([np.where(rows < 2, -2, lane)], [lane], rows, 1280) == (0.8, 1, 1)
    assert tusimple([lane] * 4, [lane], rows, 1280) == (0, 0, 1)
    five = [lane + 200 * n for n in range(5)]
    assert tusimple(five[:4], five, rows, 1280) == (1, 0, 0)


def test_culane_matches_one_to_one():
    line = np.array([[500.0, 589], [500, 0]])
    shifted = [line + np.array([x, 0]) for x in (5, -5, 15)]
    assert culane_matches(shifted[:2], [line], (1640, 590)) == 1
    assert culane_matches(shifted[2:], [line], (1640, 590)) == 0  # 15 of 45 pixels


def test_a_doubled_edge_matches_once():
    truth, found = np.zeros((2, 300, 400), bool)
    truth[100, :], found[99, :], found[102, :], found[200, :10] = True, True, True, True
    assert Matcher([truth]).counts(found).tolist() == [400, 400, 400, 810]
    assert Matcher([truth]).counts(np.zeros_like(found)).tolist() == [0, 400, 0, 0]


@pytest.mark.parametrize("seed", range(20))
def test_the_most_pixels_are_matched_and_then_the_nearest(seed):
    rng, maps = np.random.default_rng(seed), np.zeros((2, 300, 400), bool)
    maps[:, :20, :30] = rng.random((2, 20, 30)) < rng.uniform(0.02, 0.2, (2, 1, 1))
    distances = cdist(*(np.argwhere(each) for each in maps))
    costs = np.where(distances <= 3.75, np.round(100 * distances), 1e7)

    def least(costs):
        chosen = costs[linear_sum_assignment(costs)]
        return (chosen < 1e7).sum(), chosen[chosen < 1e7].sum()

    matcher = Matcher([maps[1], maps[1]])
    matched = matcher._match(cKDTree(np.argwhere(maps[0])), matcher._trees[0])
    assert least(costs[matched]) == least(costs)
    assert len(matched) == least(costs)[0]


def test_a_safe_area_through_an_obstacle_is_marked_down():
    way = Corridor(np.arange(99.0, -1, -1), np.full(100, 9.5), np.full(100, 29.5))
    space, safe = np.full((100, 40), GROUND, np.uint8), np.zeros((100, 40), bool)
    space[40:50, 15:25], safe[60:, 10:30] = OBSTACLE, True
    scores = quotients(safe_way_tallies(safe, way, space))
    assert scores == {"safe_precision": 1, "safe_coverage": 0.8, "obstacles_overrun": 0, "false_stops": 0}
    safe[:, 10:30] = True
    scores = quotients(safe_way_tallies(safe, way, space))
    assert scores == {"safe_precision": 0.5, "safe_coverage": 1, "obstacles_overrun": 1, "false_stops": 0}


def test_ego_iou_of_half_the_track():
    left, right = np.array([[10.0, 99], [10, 0]]), np.array([[29.0, 99], [29, 0]])
    label = rail_labels.Label(np.full((100, 40), IGNORE, np.uint8), [rail_labels.Track(True, left, right)])
    record = {"left_rail": [[10, 99], [10, 50]], "right_rail": [[29, 99], [29, 50]], "safe_area": [], "switches": []}
    scores = rail_metrics.summarise(rail_metrics.score(Output(record, {"mask": np.full((100, 40), 2)}), label))
    assert [scores[name] for name in ("ego_iou", "reach", "safe_coverage", "track_iou")] == [0.5, 0.5, 0, 0]


def test_background_is_not_scored_where_tracks_may_be_unlabelled():
    left, right = (np.array([[x, 99.0], [x, 0.0]]) for x in (100, 300))
    label = rail_labels.Label(np.full((100, 448), IGNORE, np.uint8), [rail_labels.Track(True, left, right)], False)
    mask = 2 - sum((share >= 0.5).astype(int) for share in label.shares())
    mask[0, 200] = 2
    record = {"left_rail": [], "right_rail": [], "safe_area": [], "switches": []}
    assert rail_metrics.summarise(rail_metrics.score(Output(record, {"mask": mask}), label))["mask_miou"] > 0.99
