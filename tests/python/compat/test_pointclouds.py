import copy
import pickle

import pytest
import torch
from torch.testing import assert_close

from situ3d.compat.pytorch3d.loss import chamfer_distance
from situ3d.compat.pytorch3d.structures import Pointclouds

COUNTS = [2, 0, 3]


def parts(device="cpu"):
    return [list(torch.rand(5, width, device=device).split(COUNTS)) for width in (3, 3, 4)]


def test_the_three_layouts_agree(device):
    given = parts(device)
    clouds = Pointclouds(*given)
    for name, items in zip(("points", "normals", "features"), given, strict=True):
        assert_close(getattr(clouds, f"{name}_list")(), items)
        assert_close(getattr(clouds, f"{name}_packed")(), torch.cat(items))
        assert_close(
            getattr(clouds, f"{name}_padded")(), torch.nn.utils.rnn.pad_sequence(items, True)
        )
    assert clouds.num_points_per_cloud().tolist() == COUNTS
    assert clouds.packed_to_cloud_idx().tolist() == [0, 0, 2, 2, 2]
    assert clouds.cloud_to_packed_first_idx().tolist() == [0, 2, 2]
    assert clouds.padded_to_packed_idx().tolist() == [0, 1, 6, 7, 8]
    assert (clouds.valid.tolist(), clouds.equisized) == ([True, False, True], False)
    assert_close(clouds.cpu().to(device).features_packed(), clouds.features_packed())


def test_layouts_may_be_mixed():
    points, normals, _ = parts()
    clouds = Pointclouds(points, [normals[0], None, normals[2]], torch.ones(3, 3, 1))
    assert_close(clouds.normals_list(), normals)
    assert [len(rows) for rows in clouds.features_list()] == COUNTS
    with pytest.raises(ValueError, match="`normals` must have"):
        Pointclouds(points, normals[::-1])


def test_an_empty_batch():
    clouds = Pointclouds([])
    assert (len(clouds), clouds.isempty(), clouds.normals_packed()) == (0, True, None)
    assert (clouds.points_packed().shape, clouds.padded_to_packed_idx().tolist()) == ((0, 3), [])


@pytest.mark.parametrize(
    ("change", "order"),
    [
        (lambda x: x[2], [2]),
        (lambda x: x[[2, 0]], [2, 0]),
        (lambda x: x[torch.tensor([True, False, True])], [0, 2]),
        (lambda x: x.split([1, 2])[1], [1, 2]),
        (lambda x: x.extend(2), [0, 0, 1, 1, 2, 2]),
        (lambda x: x.clone().detach(), [0, 1, 2]),
        (copy.deepcopy, [0, 1, 2]),
        (lambda x: pickle.loads(pickle.dumps(x)), [0, 1, 2]),
    ],
)
def test_every_part_follows_the_points(change, order):
    given = parts()
    changed = change(Pointclouds(*given))
    found = changed.points_list(), changed.normals_list(), changed.features_list()
    assert_close(found, [[items[i] for i in order] for items in given])


def test_a_copy_has_its_own_memory():
    clouds = Pointclouds(torch.ones(1, 2, 3))
    assert clouds.to("cpu") is clouds
    clouds.to("cpu", copy=True).points_padded().zero_()
    assert clouds.points_packed().sum() == 6


def test_a_loss_skips_the_padding_and_reaches_the_points():
    points = torch.tensor([[1.0, 0, 0], [2, 0, 0], [3, 0, 0]], requires_grad=True)
    clouds = Pointclouds(list(points.split([1, 2])))
    loss, _ = chamfer_distance(torch.zeros(2, 1, 3), clouds, single_directional=True)
    loss.backward()
    assert (loss.item(), points.grad[:, 0].tolist()) == (2.5, [1, 2, 0])
