"""The kinds of texture. They lie below `structures` and `renderer`, which both export some."""

from .atlas import TexturesAtlas
from .base import TexturesBase
from .legacy import Textures
from .uv import TexturesUV
from .vertex import TexturesVertex

__all__ = ["Textures", "TexturesAtlas", "TexturesBase", "TexturesUV", "TexturesVertex"]

# Pickles name a class by its module. The public name is the one that will not move.
for _kind in (TexturesAtlas, TexturesBase, TexturesUV, TexturesVertex):
    _kind.__module__ = "situ3d.compat.pytorch3d.renderer"
