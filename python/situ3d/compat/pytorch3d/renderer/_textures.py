"""The textures that `renderer` exports."""

from .._textures import Textures, TexturesAtlas, TexturesBase, TexturesUV, TexturesVertex

__all__ = ["Textures", "TexturesAtlas", "TexturesBase", "TexturesUV", "TexturesVertex"]
