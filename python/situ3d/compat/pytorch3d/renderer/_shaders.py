"""Shaders, which turn fragments into images."""

from typing import Any

import torch
from torch import Tensor

from situ3d._ops.shading.blend import DEFAULT_FAR
from situ3d._runtime.arguments import DeviceLike
from situ3d._runtime.constants import per_image

from ..._error_types import ArgumentError
from ..._errors import naming
from ..._rules import NUMBER, TENSOR, either, expecting
from ._blending import (
    BlendParams,
    hard_rgb_blend,
    sigmoid_alpha_blend,
    softmax_between,
    softmax_rgb_blend,
)
from ._cameras import posed, required_cameras
from ._lights import Materials, PointLights
from ._rasterizer import Fragments
from ._shading import flat_shading, gouraud_shading, phong_shading


class ShaderBase(torch.nn.Module):
    """Call keywords override `cameras`, `lights`, `materials`, `blend_params`, `R` and `T`."""

    def __init__(
        self,
        device: DeviceLike = "cpu",
        cameras: Any = None,
        lights: Any = None,
        materials: Materials | None = None,
        blend_params: BlendParams | None = None,
    ) -> None:
        super().__init__()
        self.cameras = cameras
        self.lights = PointLights(device=device) if lights is None else lights
        self.materials = Materials(device=device) if materials is None else materials
        self.blend_params = BlendParams() if blend_params is None else blend_params

    def _get_cameras(self, **kwargs: Any) -> Any:
        return posed(required_cameras(kwargs.get("cameras", self.cameras)), kwargs)

    def _scene(self, kwargs: dict[str, Any]) -> tuple[Any, Any, Any]:
        lights = kwargs.get("lights", self.lights)
        return lights, self._get_cameras(**kwargs), kwargs.get("materials", self.materials)

    def _depth(self, name: str, default: float, kwargs: dict[str, Any]) -> Any:
        cameras = required_cameras(kwargs.get("cameras", self.cameras))
        return kwargs.get(name, getattr(cameras, name, default))

    def _hard(self, colors: Tensor, fragments: Fragments, kwargs: dict[str, Any]) -> Tensor:
        return hard_rgb_blend(colors, fragments, kwargs.get("blend_params", self.blend_params))

    def _soft(self, colors: Tensor, fragments: Fragments, kwargs: dict[str, Any]) -> Tensor:
        planes = self._depth("znear", 1.0, kwargs), self._depth("zfar", DEFAULT_FAR, kwargs)
        blend = softmax_between if "zfar" in kwargs else softmax_rgb_blend
        return blend(colors, fragments, kwargs.get("blend_params", self.blend_params), *planes)

    def _far(self, fragments: Fragments, kwargs: dict[str, Any]) -> Tensor:
        far = per_image("zfar", self._depth("zfar", DEFAULT_FAR, kwargs), fragments.zbuf)
        return far[:, None, None, None]


class HardPhongShader(ShaderBase):
    @naming
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        colors = phong_shading(
            meshes, fragments, *self._scene(kwargs), meshes.sample_textures(fragments)
        )
        return self._hard(colors, fragments, kwargs)


class SoftPhongShader(ShaderBase):
    @naming
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        colors = phong_shading(
            meshes, fragments, *self._scene(kwargs), meshes.sample_textures(fragments)
        )
        return self._soft(colors, fragments, kwargs)


class HardGouraudShader(ShaderBase):
    @naming
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        return self._hard(
            gouraud_shading(meshes, fragments, *self._scene(kwargs)), fragments, kwargs
        )


class SoftGouraudShader(ShaderBase):
    @naming
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        return self._soft(
            gouraud_shading(meshes, fragments, *self._scene(kwargs)), fragments, kwargs
        )


class HardFlatShader(ShaderBase):
    @naming
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        colors = flat_shading(
            meshes, fragments, *self._scene(kwargs), meshes.sample_textures(fragments)
        )
        return self._hard(colors, fragments, kwargs)


class HardDepthShader(ShaderBase):
    """[N, H, W, 1]: the nearest depth, or `zfar`."""

    @naming
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        covered = fragments.pix_to_face[..., :1] >= 0
        return torch.where(covered, fragments.zbuf[..., :1], self._far(fragments, kwargs))


class SoftDepthShader(ShaderBase):
    """[N, H, W, 1]: layers count by opacity until that sums to one, and `zfar` for the rest."""

    @naming
    @expecting(sigma=either(NUMBER, TENSOR))
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        if fragments.dists is None:
            raise ArgumentError("`fragments` must have `dists` for a soft depth, got None")
        sigma = kwargs.get("blend_params", self.blend_params).sigma
        opacity = torch.sigmoid(fragments.dists / -sigma) * (fragments.pix_to_face >= 0)
        spent = torch.nn.functional.pad(opacity.cumsum(-1).clamp(max=1), [1, 0])
        layers = (spent.diff() * fragments.zbuf).sum(-1, keepdim=True)
        return layers + (1 - spent[..., -1:]) * self._far(fragments, kwargs)


class SoftSilhouetteShader(torch.nn.Module):
    """White, with the silhouette in alpha."""

    def __init__(self, blend_params: BlendParams | None = None) -> None:
        super().__init__()
        self.blend_params = BlendParams() if blend_params is None else blend_params

    @naming
    def forward(self, fragments: Fragments, meshes: Any, **kwargs: Any) -> Tensor:
        return sigmoid_alpha_blend(None, fragments, kwargs.get("blend_params", self.blend_params))


TexturedSoftPhongShader = SoftPhongShader
