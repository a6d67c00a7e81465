"""A textured mesh in one step."""

from typing import Any, Literal, overload

from torch import Tensor

from situ3d._ops.raster.rasterize import MAX_RESOLUTION, Raster
from situ3d._ops.texture.mipmaps import Mipmaps, build_mipmaps, stacked_maps
from situ3d._ops.texture.sample import FLAT_BOUNDARIES, packed_levels
from situ3d._runtime.arguments import choice, face_indices, height_and_width, indices, per_vertex
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if


@overload
def render_textured(
    positions: Tensor,
    faces: Tensor,
    uvs: Tensor,
    texture: Tensor,
    resolution: tuple[int, int],
    *,
    return_raster: Literal[False] = False,
    **options: Any,
) -> Tensor: ...
@overload
def render_textured(
    positions: Tensor,
    faces: Tensor,
    uvs: Tensor,
    texture: Tensor,
    resolution: tuple[int, int],
    *,
    return_raster: Literal[True],
    **options: Any,
) -> tuple[Tensor, Raster]: ...
def render_textured(  # type: ignore[misc]
    positions: Tensor,
    faces: Tensor,
    uvs: Tensor,
    texture: Tensor,
    resolution: tuple[int, int],
    *,
    uv_faces: Tensor | None = None,
    mipmaps: Mipmaps | None = None,
    boundary: str = "wrap",
    cull_backfaces: bool = False,
    return_raster: bool = False,
) -> Tensor | tuple[Tensor, Raster]:
    """`rasterize`, `interpolate_with_derivatives` and a trilinear `sample_texture`, in one step.

    The image is [images, height, width, channels] and zero on the background. Only a face id per
    pixel is stored for the gradients, which reach `positions`, `uvs` and `texture`.

    Args:
        uvs: [images or 1, any, 2] or [any, 2].
        uv_faces: Like `faces`, which is the default, but indexing `uvs`.
        mipmaps: From `build_mipmaps`, which is called if this is None.
        boundary: "wrap", "clamp" or "zero".
        return_raster: Also gives a `Raster` for `antialias`. It carries no gradient.
    """
    faces, maps = face_indices(faces), stacked_maps("texture", texture, cube=False)
    image, samples = _render_textured(
        per_vertex("positions", positions, "4"),
        faces,
        per_vertex("uvs", uvs, "2"),
        faces if uv_faces is None else indices("uv_faces", uv_faces, "[faces, 3]"),
        maps,
        packed_levels(build_mipmaps(maps) if mipmaps is None else mipmaps, maps),
        choice("boundary", boundary, FLAT_BOUNDARIES),
        bool(cull_backfaces),
        bool(return_raster),
        *height_and_width("resolution", resolution, MAX_RESOLUTION),
    )
    result: Tensor = image
    return (result, Raster(samples.detach())) if return_raster else result


@Kernel
def _render_textured(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    uvs: Tensor,
    uv_faces: Tensor,
    maps: Tensor,
    packed: Tensor,
    boundary: int,
    cull_backfaces: bool,
    whole_samples: bool,
    height: int,
    width: int,
) -> Outputs:
    image = positions.new_empty(positions.shape[0], height, width, maps.shape[3])
    samples = positions.new_empty(positions.shape[0], height, width, 4 if whole_samples else 1)
    run(positions, faces, uvs, uv_faces, maps, packed, boundary, cull_backfaces, image, samples)
    return image, samples


@_render_textured.gradient(keep_outputs=[1])
def _(back: Backward, *arguments: Any) -> Outputs:
    tensors, boundary = arguments[:6], arguments[6]
    grad_positions, grad_uvs, grad_maps, _ = _render_textured_backward(
        *tensors, *back.kept, back.grads[0], boundary, *back.wanted[::2]
    )
    return grad_positions, None, grad_uvs, None, grad_maps, None


@Kernel
def _render_textured_backward(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    uvs: Tensor,
    uv_faces: Tensor,
    maps: Tensor,
    packed: Tensor,
    samples: Tensor,
    grad_image: Tensor,
    boundary: int,
    for_positions: bool,
    for_uvs: bool,
    for_texels: bool,
) -> Outputs:
    grads = (
        empty_like_if(for_positions, positions),
        empty_like_if(for_uvs, uvs),
        empty_like_if(for_texels, maps),
        empty_like_if(for_texels, packed),
    )
    run(positions, faces, uvs, uv_faces, maps, packed, samples, grad_image, boundary, *grads)
    return grads
