"""The two halves of the split-sum approximation: prefiltered light and the BRDF table."""

import math

from torch import Tensor

from situ3d._runtime.arguments import DeviceLike, anchor, integer, real
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run

from .panorama import single_cubemap

# In the order of `Weighting` in lighting.hpp.
EXACT, ENVLIGHT_SPECULAR, ENVLIGHT_DIFFUSE = range(3)


def prefilter_diffuse(cubemap: Tensor) -> Tensor:
    """The cosine-weighted mean of [6, side, side, 3] around each texel: irradiance over pi.

    Every texel sums half the map, so shrink a large one first. 16 or 32 a side is enough.
    """
    return prefilter(cubemap, 1.0, math.pi / 2, EXACT)


def prefilter_ggx(cubemap: Tensor, roughness: float, *, coverage: float = 0.99) -> Tensor:
    """The mean of [6, side, side, 3] over the GGX lobe around each texel, seen along the normal.

    Args:
        cubemap: Texels count with their true solid angles.
        roughness: The square root of alpha, in [0, 1].
        coverage: The lobe ends where it holds this share of the microfacets that reflect above the
            horizon. 1 is the whole lobe. Time grows with side^4 roughness^4 / (1 - coverage).
    """
    coverage = real("coverage", coverage)
    if not 0 < coverage <= 1:
        raise ValueError(f"`coverage` must be in (0, 1], got {coverage}")
    roughness = checked_roughness(roughness)
    alpha_squared = roughness**4
    half_angle = math.atan2(
        math.sqrt(alpha_squared * coverage), math.sqrt(1 - coverage + alpha_squared)
    )
    return prefilter(cubemap, roughness, 2 * half_angle, EXACT)


def split_sum_table(side: int = 64, *, device: DeviceLike = None) -> Tensor:
    """The [side, side, 2] table of (scale, bias) that turn F0 into specular albedo.

    Sample it at uv = (n.v, roughness) with `boundary="clamp"`. The BRDF is GGX with
    height-correlated Smith masking and Schlick's Fresnel term.
    """
    table: Tensor = _split_sum_table(anchor(device), integer("side", side, 1, 4096))[0]
    return table


def checked_roughness(roughness: float, name: str = "roughness") -> float:
    roughness = real(name, roughness)
    if not 0 <= roughness <= 1:
        raise ValueError(f"`{name}` must be in [0, 1], got {roughness}")
    return roughness


def prefilter(cubemap: Tensor, roughness: float, max_angle: float, weighting: int) -> Tensor:
    lobe = roughness, max_angle, weighting
    filtered: Tensor = _prefilter_cubemap(single_cubemap(cubemap), *lobe)[0]
    return filtered


@Kernel
def _prefilter_cubemap(
    run: Run, cubemap: Tensor, roughness: float, max_angle: float, weighting: int
) -> Outputs:
    outputs = cubemap.new_empty(*cubemap.shape), cubemap.new_empty(*cubemap.shape[:3])
    run(cubemap, roughness, max_angle, weighting, *outputs)
    return outputs


@_prefilter_cubemap.gradient(keep_inputs=False, keep_outputs=[1])
def _(back: Backward, cubemap: None, *lobe: float) -> Outputs:
    grads: Outputs = _prefilter_cubemap_backward(*back.kept, back.grads[0], *lobe)
    return grads


@Kernel
def _prefilter_cubemap_backward(
    run: Run,
    normalizers: Tensor,
    grad_filtered: Tensor,
    roughness: float,
    max_angle: float,
    weighting: int,
) -> Outputs:
    grad_cubemap = grad_filtered.new_empty(*grad_filtered.shape)
    run(normalizers, grad_filtered, roughness, max_angle, weighting, grad_cubemap)
    return (grad_cubemap,)


@Kernel
def _split_sum_table(run: Run, like: Tensor, side: int) -> Outputs:
    table = like.new_empty(side, side, 2)
    run(table)
    return (table,)
