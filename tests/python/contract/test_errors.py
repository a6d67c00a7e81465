"""Bad arguments are named, along with what arrived."""

import re

import pytest
import torch

import situ3d
import situ3d.compat.nvdiffrast.torch as dr
from situ3d.compat import envlight, ffb6d, softsplat
from situ3d.compat.mmcv import ops as mmcv
from situ3d.compat.pytorch3d import ops as pytorch3d

POSITIONS, FACES = torch.rand(2, 5, 4), torch.zeros(3, 3, dtype=torch.int32)
RASTER = situ3d.Raster(torch.zeros(2, 4, 4, 4))
TEXTURE, CUBE, UV = torch.rand(1, 4, 4, 3), torch.rand(6, 4, 4, 3), torch.rand(2, 4, 4, 2)
BIAS, CLOUD = torch.rand(2, 4, 4), torch.rand(2, 5, 3)
IMAGE, FLOW = torch.rand(1, 3, 4, 5), torch.rand(1, 2, 4, 5)
LAYERS, UP = situ3d.rasterize_soft(POSITIONS, FACES, (4, 4)), (0, 1, 0)
CONTEXT = dr.RasterizeCudaContext()


def rasterize(positions=POSITIONS, faces=FACES, resolution=(4, 4), **options):
    return situ3d.rasterize(positions, faces, resolution, **options)


def with_mipmaps(mipmaps):
    return situ3d.sample_texture(TEXTURE, UV, level_bias=BIAS, mipmaps=mipmaps)


CASES = [
    ("positions", "[2, 5, 3]", lambda: rasterize(POSITIONS[..., :3])),
    ("positions", "ndarray", lambda: rasterize(POSITIONS.numpy())),
    ("positions", "int64", lambda: rasterize(POSITIONS.long())),
    ("positions", "sparse", lambda: rasterize(POSITIONS.to_sparse())),
    ("faces", "[3, 2]", lambda: rasterize(faces=FACES[:, :2])),
    ("faces", "float32", lambda: rasterize(faces=FACES.float())),
    ("resolution", "40000", lambda: rasterize(resolution=(4, 40000))),
    ("resolution", "-1", lambda: rasterize(resolution=(-1, 4))),
    ("resolution", "2.5", lambda: rasterize(resolution=(2.5, 4))),
    ("resolution", "64", lambda: rasterize(resolution=64)),
    ("ranges", "count 2", lambda: rasterize(POSITIONS[0], ranges=torch.tensor([[2, 2]]))),
    ("ranges", "[1, 3]", lambda: rasterize(POSITIONS[0], ranges=FACES[:1])),
    ("behind", "[2, 4, 4, 4]", lambda: rasterize(resolution=(4, 5), behind=RASTER)),
    ("raster", "Tensor", lambda: situ3d.interpolate(POSITIONS, RASTER.samples, FACES)),
    ("attributes", "3", lambda: situ3d.interpolate(torch.rand(3, 5, 1), RASTER, FACES)),
    ("derivatives", "None", lambda: situ3d.interpolate_with_derivatives(POSITIONS, RASTER, FACES)),
    ("color", "[1, 4, 4, 3]", lambda: situ3d.antialias(TEXTURE, RASTER, POSITIONS, FACES)),
    (
        "topology",
        "[1, 3]",
        lambda: situ3d.antialias(UV, RASTER, POSITIONS, FACES, topology=FACES[:1]),
    ),
    ("uv", "[2, 4, 4, 2]", lambda: situ3d.sample_texture(CUBE, UV, boundary="cube")),
    ("uv_derivatives", "[2, 4, 4, 2]", lambda: situ3d.sample_texture(TEXTURE, UV, UV)),
    ("texture", "6", lambda: situ3d.sample_texture(CUBE, UV)),
    ("texture", "0 x 4", lambda: situ3d.sample_texture(TEXTURE[:, :0], UV, level_bias=BIAS)),
    ("texture", "[1, 4, 4, 3]", lambda: situ3d.sample_texture(TEXTURE, UV, boundary="cube")),
    ("filter", "cubic", lambda: situ3d.sample_texture(TEXTURE, UV, filter="cubic")),
    ("filter", "neither", lambda: situ3d.sample_texture(TEXTURE, UV, filter="mip_linear")),
    ("mipmaps", "[1, 4, 4, 3]", lambda: with_mipmaps([TEXTURE])),
    ("mipmaps", "[6, 4, 4, 3]", lambda: with_mipmaps(situ3d.build_mipmaps(CUBE))),
    ("mipmaps", "30", lambda: with_mipmaps([TEXTURE] * 30)),
    ("cubemap", "[6, 4, 4, 2]", lambda: situ3d.prefilter_diffuse(CUBE[..., :2])),
    ("roughness", "nan", lambda: situ3d.prefilter_ggx(CUBE, float("nan"))),
    ("coverage", "2", lambda: situ3d.prefilter_ggx(CUBE, 0.5, coverage=2)),
    ("side", "0", lambda: situ3d.latlong_to_cubemap(TEXTURE[0], 0)),
    ("radiance", "[1, 4, 4, 3]", lambda: situ3d.EnvironmentLight(TEXTURE)),
    ("glctx", "NoneType", lambda: dr.rasterize(None, POSITIONS, FACES, (4, 4))),
    ("pos", "[5, 4]", lambda: dr.rasterize(CONTEXT, POSITIONS[0], FACES, (4, 4))),
    ("tri", "[3, 2]", lambda: dr.rasterize(CONTEXT, POSITIONS, FACES[:, :2], (4, 4))),
    ("rast", "[2, 4, 4, 2]", lambda: dr.interpolate(POSITIONS, UV, FACES)),
    ("diff_attrs", "4", lambda: dr.interpolate(POSITIONS, RASTER.samples, FACES, UV, [4])),
    ("boundary_mode", "mirror", lambda: dr.texture(TEXTURE, UV, boundary_mode="mirror")),
    ("max_mip_level", "-1", lambda: dr.texture(TEXTURE, UV, None, BIAS, max_mip_level=-1)),
    ("l", "[2, 4, 4, 2]", lambda: envlight.EnvLight(device="cpu", max_res=4)(UV)),
    ("roughness", "[2, 4, 4]", lambda: envlight.EnvLight(device="cpu", max_res=4)(CUBE, BIAS)),
    ("cutoff", "3", lambda: envlight.ru.specular_cubemap(CUBE, 0.5, 3)),
    ("positions", "[2, 5, 3]", lambda: situ3d.rasterize_soft(CLOUD, FACES, (4, 4))),
    ("faces", "3", lambda: situ3d.rasterize_soft(POSITIONS, FACES.expand(3, 3, 3), (4, 4))),
    ("sigma", "0", lambda: situ3d.soft_silhouette(POSITIONS, FACES, (4, 4), sigma=0)),
    ("uvs", "[2, 5, 3]", lambda: situ3d.render_textured(POSITIONS, FACES, CLOUD, TEXTURE, (4, 4))),
    ("k", "0", lambda: situ3d.rasterize_soft(POSITIONS, FACES, (4, 4), k=0)),
    ("blur", "nan", lambda: situ3d.rasterize_soft(POSITIONS, FACES, (4, 4), blur=torch.nan)),
    ("near", "3", lambda: situ3d.rasterize_soft(POSITIONS, FACES, (4, 4), near=torch.ones(3))),
    ("near", "'far'", lambda: situ3d.rasterize_soft(POSITIONS, FACES, (4, 4), near="far")),
    ("fragments", "Raster", lambda: situ3d.interpolate_fragments(CLOUD, RASTER, FACES)),
    ("attributes", "3", lambda: situ3d.interpolate_fragments(torch.rand(3, 5, 1), LAYERS, FACES)),
    ("vertices", "[2, 5, 4]", lambda: situ3d.vertex_normals(POSITIONS, FACES)),
    ("albedo", "[2, 5, 4]", lambda: situ3d.phong(CLOUD, CLOUD, POSITIONS, eye=UP, light=UP)),
    ("light", "[2]", lambda: situ3d.phong(CLOUD, CLOUD, CLOUD, eye=UP, light=(0, 1))),
    ("eye", "5", lambda: situ3d.phong(CLOUD, CLOUD, CLOUD, eye=CLOUD[0], light=UP)),
    ("colors", "[1, 4, 4, 1, 3]", lambda: situ3d.blend(LAYERS.barycentrics[:1], LAYERS)),
    ("background", "2", lambda: situ3d.blend(None, LAYERS, background=(0, 1))),
    ("sigma", "-1", lambda: situ3d.blend(None, LAYERS, sigma=-1)),
    ("image", "[3, 4, 5]", lambda: situ3d.splat(IMAGE[0].half(), FLOW)),
    ("image", "uint8", lambda: situ3d.warp(IMAGE.byte(), FLOW)),
    ("flow", "[1, 3, 4, 5]", lambda: situ3d.splat(IMAGE, IMAGE)),
    ("flow", "[1, 2, 4, 4]", lambda: situ3d.warp(IMAGE, FLOW[..., :4])),
    ("metric", "[1, 2, 4, 5]", lambda: situ3d.splat(IMAGE, FLOW, FLOW)),
    ("metric", "none", lambda: situ3d.splat(IMAGE, FLOW, mode="linear")),
    ("metric", "one", lambda: situ3d.splat(IMAGE, FLOW, FLOW[:, :1], mode="sum")),
    ("mode", "soft", lambda: situ3d.splat(IMAGE, FLOW, mode="soft")),
    ("epsilon", "-1", lambda: situ3d.splat(IMAGE, FLOW, epsilon=-1)),
    ("max_length", "0", lambda: situ3d.flow_colors(FLOW, 0)),
    ("tenMetric", "none", lambda: softsplat.softsplat(IMAGE, FLOW, None, "soft")),
    ("strMode", "soft-eps", lambda: softsplat.softsplat(IMAGE, FLOW, None, "soft-eps")),
    ("tenInput", "None", lambda: softsplat.FunctionSoftsplat(None, FLOW, None, "average")),
    ("points", "[5, 3]", lambda: situ3d.farthest_points(CLOUD[0], 2)),
    ("points", "0", lambda: situ3d.farthest_points(CLOUD[..., :0], 2)),
    ("count", "-1", lambda: situ3d.farthest_points(CLOUD, -1)),
    ("lengths", "[3]", lambda: situ3d.farthest_points(CLOUD, 2, lengths=[1, 2, 3])),
    ("starts", "1.5", lambda: situ3d.farthest_points(CLOUD, 2, starts=[1, 1.5])),
    ("distances", "[2, 5, 3]", lambda: situ3d.farthest_points_by_distance(CLOUD, 2)),
    ("queries", "[2, 5, 4]", lambda: situ3d.knn(CLOUD, POSITIONS, 1)),
    ("k", "2.0", lambda: situ3d.knn(CLOUD, CLOUD, 2.0)),
    ("metric", "cosine", lambda: situ3d.knn(CLOUD, CLOUD, 1, metric="cosine")),
    ("radius", "nan", lambda: situ3d.ball_query(CLOUD, CLOUD, 1, torch.nan)),
    ("radius", "None", lambda: situ3d.ball_query(CLOUD, CLOUD, 1, None)),
    ("min_radius", "2", lambda: situ3d.ball_query(CLOUD, CLOUD, 1, 1, min_radius=2)),
    ("y", "[1, 5, 3]", lambda: situ3d.chamfer_distance(CLOUD, CLOUD[:1])),
    ("indices", "float32", lambda: situ3d.gather_features(CLOUD, CLOUD)),
    ("indices", "[3, 3, 1]", lambda: situ3d.max_pool_features(CLOUD, FACES[..., None])),
    ("weights", "[2, 5, 4]", lambda: situ3d.interpolate_features(CLOUD, CLOUD.int(), POSITIONS)),
    ("boxes", "[2, 5, 4]", lambda: situ3d.points_in_boxes(CLOUD, POSITIONS)),
    ("size", "0", lambda: situ3d.voxel_subsample(CLOUD, 0)),
    ("labels", "[3, 3]", lambda: situ3d.voxel_subsample(CLOUD, 1, labels=FACES)),
    ("focal_length", "500", lambda: situ3d.depth_normals(CLOUD, 500)),
    ("bandwidth", "0", lambda: situ3d.mean_shift(CLOUD, 0)),
    ("votes", "9", lambda: situ3d.mean_shift(CLOUD.repeat(1, 1, 3), 1)),
    ("target", "[1, 5, 3]", lambda: situ3d.fit_rigid(CLOUD, CLOUD[:1])),
    ("truths", "[2, 5, 4]", lambda: situ3d.add_error(POSITIONS[:, :3], POSITIONS, CLOUD)),
    # The limits. These tensors have no elements, or ones that are never touched.
    ("faces", "268435457", lambda: rasterize(faces=FACES.new_empty(2**28 + 1, 3))),
    ("positions", "2147483648", lambda: rasterize(torch.empty(0, 2**31, 4))),
    ("texture", "65537", lambda: situ3d.sample_texture(torch.empty(65537, 1, 1), UV)),
    ("texture", "2147483648", lambda: situ3d.sample_texture(torch.empty(2**16, 2**15, 0), UV)),
    ("cubemap", "8193", lambda: situ3d.prefilter_diffuse(CUBE.new_empty(6, 8193, 8193, 3))),
    ("k", "4097", lambda: situ3d.rasterize_soft(POSITIONS, FACES, (4, 4), k=4097)),
    (
        "flow",
        "715827883",
        lambda: situ3d.warp(torch.empty(1, 0, 715827883, 1), torch.empty(1, 2, 715827883, 1)),
    ),
    ("points", "1073741825", lambda: situ3d.farthest_points(torch.empty(0, 2**30 + 1, 3), 1)),
    (
        "positions",
        "2147483648",
        lambda: situ3d.soft_silhouette(torch.empty(2**31, 0, 4), FACES, (1, 1)),
    ),
    ("side", "4097", lambda: situ3d.split_sum_table(4097)),
    ("center_xyz", "[2, 5, 4]", lambda: mmcv.ball_query(0, 1, 2, CLOUD, POSITIONS)),
    ("p1", "[2, 5, 4]", lambda: pytorch3d.knn_points(POSITIONS, CLOUD)),
    ("pts", "[5, 3]", lambda: ffb6d.knn_batch(CLOUD[0].numpy(), CLOUD.numpy(), 1)),
]


@pytest.mark.parametrize(("argument", "found", "call"), CASES, ids=[case[0] for case in CASES])
def test_the_error_names_the_argument(argument, found, call):
    with pytest.raises((TypeError, ValueError), match=f"`{argument}`.*{re.escape(found)}"):
        call()


@pytest.mark.gpu
def test_mixed_devices_are_all_named():
    message = "`attr` on cuda:0, `tri` on cpu, `rast` on cuda:0"
    with pytest.raises(ValueError, match=message):
        dr.interpolate(POSITIONS.cuda(), RASTER.samples.cuda(), FACES)


def test_a_tensor_whose_storage_was_freed():
    cubemap = CUBE.clone()
    cubemap.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"`cubemap`.* has no data"):
        situ3d.prefilter_diffuse(cubemap)


def test_a_tensor_that_no_kernel_can_read_is_named():
    with pytest.raises(TypeError, match="`faces` must be a plain tensor with data"):
        situ3d.vertex_normals(CLOUD, FACES.to("meta"))
