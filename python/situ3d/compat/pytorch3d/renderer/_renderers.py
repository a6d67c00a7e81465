"""Renderers, which join a rasterizer to a shader."""

from typing import Any

import torch
from torch import Tensor

from ..._errors import naming
from ..._rules import Rule, expecting
from ._cameras import posed
from ._rasterizer import Fragments

_CALLABLE = Rule("a module or a function", callable)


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
        return self._render(meshes_world, kwargs)[0]


class MeshRendererWithFragments(_Renderer):
    def forward(self, meshes_world: Any, **kwargs: Any) -> tuple[Tensor, Fragments]:
        return self._render(meshes_world, kwargs)
