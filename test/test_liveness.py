"""Frozen and late cameras are told from live ones. Each test runs over a hundred seeded cameras."""

import numpy as np
import pytest

from perception_nodes.core.liveness import MAX_BUFFERS, Arrival, Liveness

NOW = 1.8e9


class Camera:
    """A camera of some rate, size and latency that looks at a still scene. It sends colour or depth."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.period, self.patience = 1 / rng.uniform(5, 30), rng.uniform(0.3, 1.0)
        self.latency = rng.uniform(0, 0.25)
        shape = *rng.integers(8, 120, 2), *[3] * (seed % 3 == 0)
        self.scene = rng.integers(1, 250, shape).astype([np.uint8, np.uint16, np.float32][seed % 3])
        self.liveness, self.time = Liveness(), rng.uniform(0, 1e4)

    def picture(self):
        return self.scene + np.frombuffer(self.rng.bytes(self.scene.size), np.uint8).reshape(self.scene.shape) % 2

    def stamp(self):
        return NOW + self.time - self.latency

    def run(self, seconds, picture=None, stamp=None, noiseless=False):
        """The seconds from the start and the verdict, for each frame."""
        start, verdicts = self.time, []
        while self.time < start + seconds:
            self.time += self.period * self.rng.uniform(0.8, 1.2)
            arrival = Arrival(self.time, NOW + self.time, self.patience, noiseless)
            fault = self.liveness.fault((picture or self.picture)(), (stamp or self.stamp)(), arrival)
            verdicts.append((self.time - start, fault))
        return verdicts

    def passes(self, *arguments, **more):
        return not any(fault for _, fault in self.run(*arguments, **more))


@pytest.fixture
def cameras():
    return [Camera(seed) for seed in range(100)]


def ring(values):
    values = list(values)

    def following():
        values.append(values.pop(0))
        return values[-1]

    return following


@pytest.mark.parametrize("buffers", [1, 2, 4, MAX_BUFFERS])
@pytest.mark.parametrize("stuck", ["picture", "stamp"])
def test_a_camera_that_goes_round_old_buffers_is_withdrawn_until_it_recovers(stuck, buffers, cameras):
    for camera in cameras:
        old = [camera.picture() if stuck == "picture" else camera.stamp() + 1e-3 * n for n in range(buffers)]
        due = camera.patience + 1.2 * buffers * camera.period
        late = [fault for time, fault in camera.run(due + 0.5, **{stuck: ring(old)}) if time > due]
        assert late
        assert all(f"frozen: no new {stuck}" in fault for fault in late)
        assert camera.passes(0.3)


@pytest.mark.parametrize("age", [3, 30])
@pytest.mark.parametrize("from_the_start", [True, False])
def test_every_late_frame_is_withdrawn(age, from_the_start, cameras):
    for camera in cameras:
        assert from_the_start or camera.passes(0.3)
        camera.latency += age
        assert all("late" in fault for _, fault in camera.run(0.5))
        camera.latency -= age
        assert camera.passes(0.3)


def test_a_delay_that_creeps_up_never_passes_for_another_clock(cameras):
    for camera in cameras:
        for _ in range(12):
            camera.latency += camera.rng.uniform(2, 200)
            assert not camera.passes(0.01)


def test_a_noiseless_still_scene_passes_but_not_its_stuck_stamp(cameras):
    for camera in cameras:
        assert camera.passes(2, picture=ring([camera.scene]), noiseless=True)
        assert camera.run(1.5, stamp=ring([camera.stamp()]), noiseless=True)[-1][1]


def test_an_old_bag_passes_at_any_speed_and_when_it_loops(cameras):
    for camera in cameras:
        speed, first = camera.rng.choice([0.1, 1, 4]), NOW - 10 ** camera.rng.uniform(3, 9.2)
        stamps = first + speed * camera.period * np.arange(camera.rng.integers(MAX_BUFFERS + 1, 20))
        assert camera.passes(3, stamp=ring(stamps))


def test_a_driver_without_stamps_passes_until_it_freezes(cameras):
    for camera in cameras:
        assert camera.passes(1.5, stamp=lambda: 0.0)
        assert "frozen" in camera.run(1.5, ring([camera.scene]), lambda: 0.0)[-1][1]


def test_a_driver_that_sends_each_picture_twice_passes(cameras):
    for camera in cameras:
        camera.period = min(camera.period, camera.patience / 3)
        pictures = [picture for _ in range(25) for picture in [camera.picture()] * 2]
        assert camera.passes(1.2, picture=ring(pictures))
