"""The drop-ins name a bad argument as their caller knows it."""

import numpy as np
import pytest
import torch

import situ3d.compat.nvdiffrast.torch as dr
from situ3d.compat import envlight, ffb6d
from situ3d.compat._errors import naming
from situ3d.compat.mmcv import ops as mmcv
from situ3d.compat.pytorch3d import loss, ops, renderer, structures, transforms

X, IDX = torch.ones(2, 4, 3), torch.zeros(2, 4, 1, dtype=torch.int64)
MESHES = structures.Meshes(X, torch.tensor([[[0, 1, 2]]] * 2))
FRAGMENTS = renderer.Fragments(*renderer.rasterize_meshes(MESHES, 2))

CALLS = [
    ("meshes", lambda: loss.mesh_edge_loss(X)),
    ("meshes", lambda: ops.sample_points_from_meshes(meshes=None)),
    ("meshes", lambda: structures.join_meshes_as_scene([MESHES, X])),
    ("meshes", lambda: structures.join_meshes_as_batch(iter([MESHES]))),
    ("meshes_world", lambda: renderer.MeshRasterizer(renderer.PerspectiveCameras())(X)),
    ("blend_params", lambda: renderer.sigmoid_alpha_blend(None, FRAGMENTS, 1e-4)),
    ("location", lambda: renderer.PointLights(location=None)),
    ("color", lambda: renderer.diffuse(X, "red", X)),
    ("angle", lambda: transforms.RotateAxisAngle("right")),
    ("x", lambda: structures.list_to_packed([np.ones(2)])),
    ("split_size", lambda: structures.packed_to_list(X, [1, 2])),
    ("idx", lambda: ops.knn_gather(X.double(), IDX[:1])),
    ("lengths", lambda: ops.sample_farthest_points(X, torch.ones(3).long(), 2, True)),
    ("weights", lambda: loss.chamfer_distance(X, X, weights=[1, 1])),
    ("y_normals", lambda: loss.chamfer_distance(X, X, x_normals=X, y_normals=X[..., :2])),
    ("features", lambda: mmcv.QueryAndGroup(1, 2)(X, X, X.mT[:1])),
    ("points_xyz", lambda: mmcv.PointsSampler([2])(X[0], None)),
    ("num_point", lambda: mmcv.PointsSampler(2)),
    ("pts", lambda: ffb6d.knn([[1], [1, 2]], [[1]], 1)),
    ("cutoff", lambda: envlight.ru.specular_cubemap(torch.ones(6, 2, 2, 3), 0.5, None)),
    ("diff_attrs", lambda: dr.interpolate(X, torch.zeros(2, 1, 1, 4), IDX[0, :3].T, None, 0)),
]


@pytest.mark.parametrize(("name", "call"), CALLS)
def test_the_argument_is_named(name, call):
    with pytest.raises((TypeError, ValueError), match=f"`{name}`"):
        call()


def test_no_argument_is_blamed_for_another_objects_attribute():
    @naming
    def use(given, by_hand):
        if by_hand:
            raise AttributeError("by hand")
        return "text".absent

    for by_hand in (False, True):
        with pytest.raises(AttributeError):
            use(None, by_hand)
