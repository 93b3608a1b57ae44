"""Each `paper` network learns, exports and runs in its node. It has its full depth and widths, on small pictures."""

from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from perception_nodes.core.backends import open_backend
from perception_nodes.core.settings import ModelSettings
from perception_nodes.ros.harness.replay import to_record
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.tasks import NETWORKS, TASKS
from perception_nodes.training.export import export
from perception_nodes.training.run import Data, starting_point

from rig import Rig


@pytest.mark.parametrize("name", ["lanes", "edges", "rail", "switches"])
def test_paper_learns_exports_and_runs_in_the_node(name, tmp_path):
    network, card = starting_point(name, "random", "paper", {"size": (64, 64) if name == "switches" else (96, 64)})
    batch = {
        key: value.float() for key, value in default_collate(list(islice(Data([], 1).samples(card, 0), 3))).items()
    }
    rate = 1e-3 if name in ("lanes", "edges") else 2e-4
    optimiser, losses = torch.optim.Adam(network.train().parameters(), rate, fused=True), []
    while len(losses) < 10 and not (losses and losses[-1] < 0.9 * losses[0]):
        optimiser.zero_grad()
        losses.append(sum(network.losses(batch["image"], batch).values()))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.9 * losses[0]

    model, image = tmp_path / "paper.onnx", batch["image"][0].byte()
    export(network, card, model)
    exported = open_backend(name, ModelSettings(model=str(model)), NETWORKS[name])
    assert exported.card.preset == "paper"
    found = exported(image.numpy())
    for output, expected in zip(network.outputs, network.eval()(image[None]), strict=True):
        np.testing.assert_allclose(found[output], expected[0].detach(), atol=1e-3)

    task, setting = ("rail", {"switch_model": str(model)}) if name == "switches" else (name, {"model": str(model)})
    with Sandbox() as sandbox:
        rig = Rig(sandbox, task).plug_in().start(**setting)
        assert to_record(rig.answer()).items() <= TASKS[task].detector(**setting)(rig.image).to_json().items()
