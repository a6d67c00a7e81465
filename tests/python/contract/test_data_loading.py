"""Arguments and results as data pipelines hold them."""

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

import scenes
import situ3d


@pytest.mark.parametrize(
    "lengths", [np.array([4, 2]), np.array([2, 4], np.uint8)[::-1], range(4, 0, -2)]
)
def test_lengths_as_an_array(device, lengths):
    points = torch.arange(4.0, device=device).view(1, 4, 1).repeat(2, 1, 3)
    found = situ3d.knn(points, points[:, :1] + 9, 1, lengths=lengths)
    assert found.indices.flatten().tolist() == [3, 1]


def test_lengths_must_be_whole():
    with pytest.raises(TypeError, match="`lengths` must be an integer"):
        situ3d.farthest_points(torch.rand(1, 4, 3), 2, lengths=np.array([2.5]))


def test_results_with_absent_fields_are_batched():
    mesh = *scenes.torus_views(1, 4, 5), (6, 7)
    voxels = situ3d.voxel_subsample(torch.rand(1, 9, 3), 0.5)
    raster = situ3d.rasterize(*mesh, derivatives=False)
    images = situ3d.render_mesh(*mesh, attributes=[mesh[0]], return_raster=True)
    batch = default_collate([{"voxels": voxels, "raster": raster, "images": images}] * 2)
    assert torch.equal(batch["voxels"].points[1], voxels.points)
    assert torch.equal(batch["raster"].samples[1], raster.samples)
    assert torch.equal(batch["images"].attributes[0][1], images.attributes[0])
    assert (
        batch["voxels"].features is batch["raster"].derivatives is batch["images"].coverage is None
    )


def test_a_field_that_only_some_items_have_is_refused():
    points = torch.rand(1, 9, 3)
    items = [situ3d.voxel_subsample(points, 0.5, features=each) for each in (None, points)]
    with pytest.raises(ValueError, match="`features` must be None in all"):
        default_collate(items)
