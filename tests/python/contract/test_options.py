"""Options in the forms that programs hold them in."""

from enum import Enum

import numpy as np
import torch

import scenes
import situ3d


def test_choices_may_be_members_of_a_string_enumeration():
    class Mode(str, Enum):
        TRILINEAR = "mip_linear"
        CUBE = "cube"

    given = torch.rand(2, 6, 4, 4, 3), torch.randn(2, 5, 3), torch.rand(2, 5, 6)
    assert torch.equal(
        situ3d.sample_texture(*given, filter=Mode.TRILINEAR, boundary=Mode.CUBE),
        situ3d.sample_texture(*given, filter="mip_linear", boundary="cube"),
    )


def test_numbers_may_come_from_numpy_and_from_tensors():
    positions, faces = scenes.torus_views()
    given = {"k": np.int64(2), "blur": torch.tensor(0.25), "cull_backfaces": 1}
    ours = situ3d.rasterize_soft(positions, faces, np.array([6, 5]), **given)
    plain = situ3d.rasterize_soft(positions, faces, (6, 5), k=2, blur=0.25, cull_backfaces=True)
    assert all(map(torch.equal, ours, plain))


def test_a_list_that_changes_after_the_call_does_not_reach_the_backward_pass():
    positions, faces = scenes.torus_views()
    positions, resolution = positions.requires_grad_(), [6, 5]
    alphas = [situ3d.soft_silhouette(positions, faces, resolution, sigma=0.01) for _ in range(2)]
    resolution[0] = 12
    # Editing a result makes its backward pass compute it again.
    gradients = [torch.autograd.grad(x.sum(), positions)[0] for x in (alphas[0].mul_(1), alphas[1])]
    torch.testing.assert_close(*gradients)
