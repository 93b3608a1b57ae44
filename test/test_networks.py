"""The papers' modules."""

import pytest
import torch

from perception_nodes.edges.model.network import SeparableResidual, eight_direction_difference
from perception_nodes.lanes.model.network import CrossConvolution, DualBranchUpsampling
from perception_nodes.rail.model.network import ASPP
from perception_nodes.rail.model.queries import MaskQueries
from perception_nodes.rail.model.switch_network import CBAM, MultiscaleAttention, triplet_loss
from perception_nodes.rail.model.xception import SepECA
from perception_nodes.tasks import NETWORKS


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def seen_by(module, shape, row, column):
    """The input positions that one output position depends on."""
    x = torch.randn(8, *shape, requires_grad=True)
    module.eval()(x)[:, :, row, column].sum().backward()
    return x.grad.abs().sum((0, 1)) > 0


def size(module):
    return sum(value.numel() for value in module.parameters())


def test_one_cross_convolution_sees_a_cross_and_two_see_everything():
    cross = torch.zeros(8, 12, dtype=torch.bool)
    cross[2], cross[:, 5] = True, True
    first, second = CrossConvolution(16, 8, 12), CrossConvolution(16, 8, 12)
    assert torch.equal(seen_by(first, (16, 8, 12), 2, 5), cross)
    assert seen_by(torch.nn.Sequential(first, second), (16, 8, 12), 2, 5).all()


def test_feature_association_has_the_papers_size():
    assert 2 * size(CrossConvolution(512, 8, 16)) * 4 / 2**20 == pytest.approx(2.01, abs=0.005)


def test_both_decoder_branches_count():
    block = DualBranchUpsampling(8, 4)
    output = block(torch.randn(2, 8, 5, 7))
    output.square().sum().backward()
    assert output.shape == (2, 4, 10, 14)
    assert block.main[0].weight.grad.any()
    assert block.side.conv.weight.grad.any()


def test_eight_direction_difference_on_worked_values():
    x = torch.tensor([[1.0, 2, 3], [4, 5, 6], [7, 8, 9]])[None, None]
    difference = eight_direction_difference(x)[0, 0]
    assert difference[1, 1] == (4 + 3 + 2 + 1 + 1 + 2 + 3 + 4) / 8
    assert difference[0, 0] == (0 + 0 + 1 + 0 + 1 + 3 + 3 + 4) / 8
    assert not eight_direction_difference(torch.full((1, 1, 4, 4), 7.0)).any()


def test_a_separable_residual_is_a_fraction_of_a_dense_one():
    assert size(SeparableResidual(256, 256)) < 2 * 9 * 256 * 256 / 8
    assert SeparableResidual(8, 16, 2)(torch.randn(2, 8, 6, 6)).shape == (2, 16, 3, 3)


def test_channel_attention_and_aspp_see_the_whole_map():
    assert seen_by(SepECA(8, 8), (8, 20, 20), 0, 0).all()
    assert seen_by(ASPP(8, 8, [2, 4]), (8, 20, 20), 0, 0).all()


def test_queries_are_matched_to_classes_in_any_order():
    queries = MaskQueries(8, 4, 4, 1)
    truth = torch.nn.functional.one_hot(torch.randint(3, (1, 16, 16))).permute(0, 3, 1, 2).float()
    kinds, masks = 20 * torch.eye(4)[None], 40 * torch.cat([truth, truth[:, :1]], 1) - 20
    weight, order = torch.ones(1, 16, 16), [2, 3, 0, 1]
    assert queries.losses(kinds[:, order], masks[:, order], truth, weight)["classes"] < 1e-4
    assert queries.losses(kinds[:, order], masks, truth, weight)["classes"] > 1
    assert torch.allclose(queries.classes(kinds[:, order], masks[:, order]), truth, atol=1e-4)


def test_attention_only_damps_and_sees_the_whole_patch():
    x = torch.rand(2, 16, 12, 12) + 0.1
    assert ((CBAM(16)(x) > 0) & (CBAM(16)(x) < x)).all()
    assert seen_by(MultiscaleAttention(16), (16, 24, 24), 0, 0).all()


def test_triplet_loss_on_worked_values():
    kinds, east, north = torch.tensor([0, 0, 1]), [2.0, 0], [0, 3.0]
    assert triplet_loss(torch.tensor([east, east, north]), kinds) == 0
    # Unit vectors at right angles are a squared distance of 2 apart: the two triplets cost 2 - 0 + 0.3 and 2 - 2 + 0.3.
    assert triplet_loss(torch.tensor([east, north, east]), kinds) == pytest.approx(1.3)


@pytest.mark.parametrize(
    ("task", "millions"),
    # VGG-16's convolutions and ResNeXt50 have 14.7 and 23.0 million; Xception has 20.8 where it pools.
    [("lanes", (14.7, 14.8)), ("edges", (1.3, 1.6)), ("rail", (20, 24)), ("switches", (23, 26))],
)
def test_the_paper_encoders_have_the_published_sizes(task, millions):
    kind = NETWORKS[task]()
    with torch.device("meta"):
        assert millions[0] < size(kind(**kind.presets["paper"]).encoder) / 1e6 < millions[1]
