"""Renderers, which join a rasterizer to a shader."""

from typing import Any

import torch
from torch import Tensor

from ..._errors import naming
from ..._rules import Rule, expecting
from ..._stock_methods import StockMethods
from ._cameras import posed
from ._rasterizer import Fragments, MeshRasterizer
from ._shaders import SoftSilhouetteShader
from ._shortcuts import is_unobserved

_CALLABLE = Rule("a module or a function", callable)
_RASTERIZING = StockMethods(MeshRasterizer, "forward")
_SILHOUETTE = StockMethods(SoftSilhouetteShader, "forward")


class _Renderer(torch.nn.Module):
    def __init__(self, rasterizer: Any, shader: Any) -> None:
        super().__init__()
        self.rasterizer = rasterizer
        self.shader = shader

    @naming
    @expecting(rasterizer=_CALLABLE, shader=_CALLABLE)
    def _render(self, meshes: Any, kwargs: dict[str, Any]) -> tuple[Tensor, Fragments]:
        fragments = self.rasterizer(meshes, **kwargs)
        # Users' own shaders expect to find the call's pose in the cameras.
        cameras = kwargs.get("cameras", getattr(self.shader, "cameras", None))
        moved = posed(cameras, kwargs)
        if moved is not cameras:
            kwargs = {**kwargs, "cameras": moved}
        return self.shader(fragments, meshes, **kwargs), fragments


class MeshRenderer(_Renderer):
    def forward(self, meshes_world: Any, **kwargs: Any) -> Tensor:
        if (sigma := self._silhouette_sigma(kwargs)) is not None:
            picture: Tensor = self.rasterizer._silhouette(meshes_world, sigma, **kwargs)
            return picture
        return self._render(meshes_world, kwargs)[0]

    def _silhouette_sigma(self, kwargs: dict[str, Any]) -> float | None:
        """None unless this draws silhouettes and nothing else would see their fragments."""
        shader, rasterizer = self.shader, self.rasterizer
        if not (
            _SILHOUETTE.serve(shader)
            and _RASTERIZING.serve(rasterizer)
            and is_unobserved(shader)
            and is_unobserved(rasterizer)
        ):
            return None
        sigma = getattr(kwargs.get("blend_params", shader.blend_params), "sigma", None)
        # A learned sigma, a hard edge and a mistake are left to the shader.
        return sigma if isinstance(sigma, float) and 1e-12 < sigma < 1e12 else None


class MeshRendererWithFragments(_Renderer):
    def forward(self, meshes_world: Any, **kwargs: Any) -> tuple[Tensor, Fragments]:
        return self._render(meshes_world, kwargs)
