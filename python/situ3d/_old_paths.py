"""Private modules that have moved, but in which stored pickles look for public functions."""

import sys

# By the public package that has their functions. All are from release 0.1.0.
_MOVED = {
    "situ3d": """
        _antialias _blend _boxes _depth_normals _features _flow _fragment_attributes _fragments
        _interpolate _mean_shift _mipmaps _neighbors _panorama _phong _prefilter _rasterize _rigid
        _sampling _silhouette _texture _textured _vertex_normals _voxels""",
    "situ3d.compat.pytorch3d.structures": "_layouts _legacy_textures",
}


def answer_for_old_paths(package: str) -> None:
    for module in _MOVED[package].split():
        sys.modules[f"{package}.{module}"] = sys.modules[package]
