import copy
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from perception_nodes.core.arrays import OBSTACLE
from perception_nodes.core.backends import OnnxBackend
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.model_file import default_model
from perception_nodes.core.polylines import x_at
from perception_nodes.data.warp import WarpRange
from perception_nodes.models.cover_network import Network as CoverNetwork
from perception_nodes.models.weights import load_network
from perception_nodes.tasks import NETWORKS, TASKS
from perception_nodes.training import samples
from perception_nodes.training.acceleration import fold_norms
from perception_nodes.training.augment import random_warp
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.run import Data, starting_point
from perception_nodes.training.splitting import split

from helpers import detector, scene

SMALL = {"size": (192, 128)}


@pytest.fixture(autouse=True)
def few_surveyed_pictures(monkeypatch):
    monkeypatch.setattr(samples, "SURVEYED_PICTURES", 8)


def rendered(task, seed=0):
    return Data([], 1).samples(starting_point(task, "random", changes=SMALL)[1], seed)


def schedule(steps):
    return Schedule(minutes=1, steps=steps, batch=2, rate=3e-3, workers=0, device="cpu")


def test_the_network_learns_from_random_weights(task, tmp_path):
    torch.manual_seed(0)
    network, _ = starting_point(task, "random", changes=SMALL)
    unseen = default_collate(list(islice(rendered(task, 99), 4)))

    def loss():
        with torch.no_grad():
            targets = {name: value.float() for name, value in unseen.items()}
            return sum(copy.deepcopy(network).train().losses(targets["image"], targets).values())

    before = loss()
    Trainer(network, schedule(30), tmp_path / "checkpoint", "").run(rendered(task))
    assert loss() < 0.85 * before


def test_a_run_resumes_with_its_weights_and_moments(tmp_path):
    def trainer(steps, identity="a run"):
        network, _ = starting_point("lanes", "random", changes=SMALL)
        return Trainer(network, schedule(steps), tmp_path / "checkpoint", identity)

    first = trainer(2)
    first.run(rendered("lanes"))
    second = trainer(4)
    assert second.step == 2
    # From here on the two must take the very same steps.
    first.schedule = second.schedule
    for each in (first, second):
        torch.manual_seed(1)
        each.run(rendered("lanes"))
    assert second.step == 4
    torch.testing.assert_close(second.average.state_dict(), first.average.state_dict())
    with pytest.raises(PerceptionError, match="other data"):
        trainer(4, "another run")


def test_train_writes_a_model_that_detect_uses(task, tmp_path, perception):
    labels, model = tmp_path / "mine.jsonl", tmp_path / "mine.onnx"
    assert perception("render", task, "--scenes", 2, "--out", labels)[0] == 0
    assert perception("train", task, labels, "--steps", 2, "--batch", 2, "--out", model)[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "mine.jsonl", "mine.onnx"]

    tuned, shipped = TASKS[task].detector(model=model).backend, detector(task).backend
    assert tuned.card.training_data == [*shipped.card.training_data, "mine.jsonl (2 frames)"]
    image, _ = scene(task, size=tuned.card.preprocessing.input_size((640, 640)))
    first = next(iter(shipped(image)))
    change = np.abs(tuned(image)[first] - shipped(image)[first]).mean()
    assert 0 < change < 0.05  # it trained, and from the shipped weights
    assert b"/perception_nodes/" not in model.read_bytes()  # no source paths
    assert perception("detect", task, tmp_path / "mine/images", "--model", model, "--out", tmp_path / "out")[0] == 0


@pytest.mark.parametrize("name", NETWORKS)
def test_a_graph_that_is_used_again_gets_every_new_weight(name, tmp_path):
    network, card = starting_point(name, "shipped")
    torch.manual_seed(0)
    for weight in filter(torch.is_floating_point, network.state_dict().values()):
        weight *= 1 + 0.03 * torch.randn_like(weight)
    export(network, card, tmp_path / "model.onnx")
    image, _ = scene("rail", size=card.preprocessing.size)
    found = OnnxBackend(tmp_path / "model.onnx", name, "", threads=1)(image)
    for output, expected in zip(network.outputs, network(torch.from_numpy(image)[None]), strict=True):
        np.testing.assert_allclose(found[output], expected[0].detach(), atol=1e-3)


def test_a_loaded_network_is_traced_again_for_inputs_of_other_sizes(tmp_path):
    network, card = load_network(default_model("covers"), "covers", CoverNetwork)
    export(network, replace(card, preprocessing=replace(card.preprocessing, size=(64, 64))), tmp_path / "model.onnx")
    found = OnnxBackend(tmp_path / "model.onnx", "covers", "", threads=1)(np.zeros((64, 64, 3), np.uint8))
    assert found["covered"].shape == (2, 16, 16)


def test_a_failed_run_leaves_the_old_model(tmp_path, perception, monkeypatch):
    model = tmp_path / "model.onnx"
    model.write_bytes(default_model("lanes").read_bytes())

    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_descend", interrupt)
    assert perception("train", "lanes", "--steps", 2, "--batch", 2, "--out", model)[0] == 130
    assert model.read_bytes() == default_model("lanes").read_bytes()
    assert (tmp_path / "model.onnx.checkpoint").exists()


@pytest.mark.parametrize("change", ["pixels", "label", "rate", "seed", None])
def test_a_checkpoint_belongs_to_its_data_and_settings(change, tmp_path, perception, monkeypatch):
    labels, options = tmp_path / "mine.jsonl", ["--steps", 2, "--batch", 2, "--out", tmp_path / "model.onnx"]
    assert perception("render", "rail", "--scenes", 2, "--out", labels)[0] == 0

    def interrupt(self, samples):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "run", interrupt)
    assert perception("train", "rail", labels, *options)[0] == 130
    if change == "pixels":
        first, second = sorted((tmp_path / "mine/images").iterdir())
        first.write_bytes(second.read_bytes())
    if change == "label":
        labels.write_text(labels.read_text().replace('"ego": true', '"ego": false'))
    options += {"rate": ["--rate", 1e-4], "seed": ["--seed", 1]}.get(change, [])
    status, error = perception("train", "rail", labels, *options)
    assert (status, "other data or settings" in error) == ((2, True) if change else (130, False))


def test_a_full_disk_ends_training_with_a_message(tmp_path, perception):
    (tmp_path / ".part.model.onnx.checkpoint").symlink_to("/dev/full")
    status, error = perception("train", "lanes", "--steps", 2, "--out", tmp_path / "model.onnx")
    assert status == 2
    assert "No space left" in error
    assert not list(tmp_path.iterdir())


def test_folded_norms_give_the_same_maps_and_gradients():
    plain = starting_point("rail", "shipped")[0].encoder
    folded = copy.deepcopy(plain).train()
    fold_norms(folded)
    assert folded.state_dict().keys() == plain.state_dict().keys()
    pictures = torch.randn(2, 3, 64, 96, generator=torch.Generator().manual_seed(0))
    maps = [encoder(pictures)[-1] for encoder in (plain, folded)]
    torch.testing.assert_close(*maps, atol=1e-3, rtol=1e-3)
    sum(each.square().mean() for each in maps).backward()
    # The first layer's gradient has come back through every other layer.
    first, second = (encoder.stages[0].conv.weight.grad for encoder in (plain, folded))
    assert (first - second).norm() < 1e-3 * first.norm()


def test_the_rail_network_also_learns_from_the_part_that_the_far_look_shows():
    network, card = starting_point("rail", "shipped")
    batch = default_collate(list(islice(Data([], 1).samples(card, 0), 2)))
    (width, height), inside = card.preprocessing.part_size, batch["image"].clone()
    outside, margin = inside.clone(), (inside.shape[2] - width) // 2
    inside[:, -height:, margin:-margin], outside[:, :-height], outside[:, :, :margin] = 0, 0, 0
    targets = {name: value.float() for name, value in batch.items()}
    with torch.no_grad():
        plain, blind, same = (network.losses(each, targets)["part"] for each in (batch["image"], inside, outside))
    assert same == plain < blind / 2


def test_labels_move_with_the_picture():
    rng, (_, label) = np.random.default_rng(0), scene("rail")
    label.space[:] = np.where(label.corridor(label.ego).coverage(label.size) > 0.5, OBSTACLE, 255)
    for _ in range(20):
        moved = label.warped(random_warp(rng, label.size, WarpRange((448, 256), (0.6, 1.1), 6)))
        by_map, by_lines = moved.space == OBSTACLE, moved.corridor(moved.ego).coverage(moved.size) > 0.5
        rows = np.flatnonzero(by_lines.any(axis=1))[:-15]
        assert (by_map & by_lines)[rows].sum() > 0.93 * (by_map | by_lines)[rows].sum()
        assert (x_at(moved.ego.left, rows) < x_at(moved.ego.right, rows)).all()  # mirroring swaps the rails


def test_validation_keeps_sequences_together():
    rng = np.random.default_rng(0)
    for _ in range(100):
        sizes = rng.integers(1, 12, rng.integers(8, 30))
        frames = [SimpleNamespace(sequence=n, place=place) for n, size in enumerate(sizes) for place in range(size)]
        kept, held = split(frames)
        assert len(kept) + len(held) == len(frames)
        assert 0.09 < len(held) / len(frames) < 0.36
        assert not {frame.sequence for frame in kept} & {frame.sequence for frame in held}
    one_recording = [SimpleNamespace(sequence=0, place=place) for place in range(50)]
    assert split(one_recording) == (one_recording[:40], one_recording[40:])


def test_two_processes_train_one_model_and_score_it(tmp_path, perception):
    labels, model = tmp_path / "mine.jsonl", tmp_path / "mine.onnx"
    assert perception("render", "lanes", "--scenes", 10, "--out", labels)[0] == 0
    # Each process sees its own samples, so their weights stay equal only if they share their gradients.
    (tmp_path / "member.py").write_text(
        "import sys\nfrom perception_nodes.cli.main import main\nfrom perception_nodes.training.loop import Trainer\n"
        "from perception_nodes.training import samples\nsamples.SURVEYED_PICTURES = 8\nrun = Trainer.run\n"
        "def watched(self, samples):\n"
        "    run(self, samples)\n"
        "    total = sum(value.double().abs().sum().item() for value in self.network.parameters())\n"
        f"    open(f'{tmp_path}/seed{{samples.seed}}', 'w').write(f'{{self.step}} {{total}}')\n"
        "Trainer.run = watched\nsys.exit(main(sys.argv[1:]))"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = ["member.py", "train", "lanes", labels, "--minutes", "0.03", "--batch", "2", "--out", model]
    done = subprocess.run([*torchrun, "--nproc-per-node", "2", *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, second = (path.read_text() for path in tmp_path.glob("seed*"))
    assert first == second
    assert done.stdout.count("2 validation frames:") == done.stdout.count("  accuracy ") == 1
    assert "before   after" in done.stdout
    assert TASKS["lanes"].detector(model=model).backend.card.training_data[-1] == "mine.jsonl (8 frames)"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preset", "paper"], "--start random"),
        (["--start", "imagenet", "--preset", "paper"], "only the mobile encoders"),
        (["--start", "random", "--network", "encoder=alexnet"], "no such network"),
        (["--start", "random", "--network", "size=[100,100]"], "no such network"),
    ],
)
def test_a_network_that_cannot_be_built_is_refused(options, cause, tmp_path, perception):
    status, error = perception("train", "lanes", *options, "--out", tmp_path / "model.onnx")
    assert status == 2
    assert cause in error
