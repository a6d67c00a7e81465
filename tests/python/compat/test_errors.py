"""The drop-ins name a bad argument as their caller knows it."""

import pickle
import traceback

import numpy as np
import pytest
import torch
from torch._utils import ExceptionWrapper
from torch.overrides import TorchFunctionMode

import situ3d
import situ3d.compat.nvdiffrast.torch as dr
from situ3d.compat import envlight, ffb6d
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


EVERY_KIND = (ValueError, TypeError, RuntimeError, AssertionError)
KINDS = [
    (ValueError, "tri", lambda: dr.antialias_construct_topology_hash(IDX)),
    (RuntimeError, "b", lambda: transforms.quaternion_multiply(torch.ones(2, 4), torch.ones(3, 4))),
    (AttributeError, "meshes", lambda: loss.mesh_edge_loss(X)),
    (IndexError, "index", lambda: MESHES[2]),
    (OverflowError, "target_length", lambda: loss.mesh_edge_loss(MESHES, 10**400)),
]


def raised(call):
    with pytest.raises(Exception) as caught:  # noqa: PT011
        call()
    return caught.value


@pytest.mark.parametrize(("own_kind", "name", "call"), KINDS)
def test_an_error_is_whatever_upstream_may_raise_in_other_processes_too(own_kind, name, call):
    error = raised(call)
    # DataLoader sends this wrapper from its workers, and DataParallel from its threads.
    wrapper = pickle.loads(pickle.dumps(ExceptionWrapper((type(error), error, None))))
    for each in (error, pickle.loads(pickle.dumps(error)), raised(wrapper.reraise)):
        assert all(isinstance(each, kind) for kind in (own_kind, *EVERY_KIND))
        assert f"`{name}`" in str(each)


def test_native_errors_keep_their_plain_types():
    assert type(raised(lambda: situ3d.edge_topology(IDX))) is ValueError
    assert type(raised(lambda: situ3d.edge_topology(None))) is TypeError


def test_the_traceback_reaches_the_line_that_failed():
    error = raised(lambda: loss.mesh_edge_loss(MESHES, "long"))
    lines = [frame.line for frame in traceback.extract_tb(error.__traceback__)]
    assert any("- target_length" in line for line in lines)
    assert type(error.__cause__) is TypeError
    # A native error is only given other names, so it is shown once.
    error = raised(lambda: dr.antialias_construct_topology_hash(IDX))
    assert "".join(traceback.format_exception(error)).count("Traceback") == 1


def test_meshes_still_end_a_loop():
    assert len(list(MESHES)) == 2


@pytest.mark.parametrize(
    "own", [ValueError("`points` is mine"), RuntimeError("mine"), AttributeError("mine")]
)
def test_a_programs_own_error_passes_untouched(own):
    class Cameras(renderer.PerspectiveCameras):
        def get_projection_transform(self, **kwargs):
            raise own

    assert raised(lambda: Cameras().unproject_points(X)) is own


class Failing(TorchFunctionMode):
    def __init__(self, error):
        super().__init__()
        self.error = error

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.linalg.vector_norm:
            raise self.error
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("error", "target_length"),
    [
        (RuntimeError("something else"), np.float32(1)),
        (RuntimeError("something else"), torch.tensor(1.0)),
        (AttributeError("raised by hand"), 1),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "bad, but not reached"),
        (torch.cuda.OutOfMemoryError("no room"), "bad, but not reached"),
    ],
)
def test_no_argument_is_blamed_for_another_cause(error, target_length):
    with Failing(error):
        assert raised(lambda: loss.mesh_edge_loss(MESHES, target_length)) is error


def test_an_argument_that_is_ignored_is_not_blamed():
    error = raised(lambda: transforms.so3_log_map(torch.eye(3).bool()[None], eps="ignored"))
    assert "`R`" in str(error)
    assert "`eps`" not in str(error)


def test_a_call_that_does_not_fit_the_signature_gets_pythons_error():
    assert type(raised(lambda: transforms.hat(X, X))) is TypeError


def test_many_drop_ins_compile_in_one_process():
    """More of them than torch.compile would recompile one function for."""
    widths = {"hat": 3, "so3_exp_map": 3, "quaternion_invert": 4, "standardize_quaternion": 4}
    torch.compiler.reset()
    with torch._dynamo.config.patch(cache_size_limit=2):
        for name, width in widths.items():
            function, values = getattr(transforms, name), torch.rand(2, width)
            compiled = torch.compile(function, fullgraph=True, backend="eager")
            assert torch.equal(compiled(values), function(values))
