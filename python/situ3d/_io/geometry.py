"""What the parser of every format gives, and the rules that hold for all of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .files import warn

Look = tuple[str, Any, NDArray[np.float32] | None]  # A material's name, colour and texture.


@dataclass
class Geometry:
    """Unchecked: indices may be out of range, with -1 for none, and numbers may not be finite."""

    vertices: NDArray[Any]  # [vertices, 3], as precise as the file
    faces: NDArray[Any] = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    uvs: NDArray[Any] | None = None  # [uvs, 2]
    uv_faces: NDArray[Any] | None = None  # [faces, 3]
    colors: NDArray[Any] | None = None  # [vertices, 3]
    normals: NDArray[Any] | None = None  # [vertices, 3]
    face_materials: NDArray[Any] | None = None  # [faces]
    look: Callable[[int], Look] = lambda _: ("", (1, 1, 1), None)  # Of one of those materials.


def flip_v(uvs: NDArray[Any]) -> NDArray[Any]:
    """Between v = 0 at the bottom, as in OBJ and PLY, and at the top."""
    return np.stack([uvs[:, 0], 1 - uvs[:, 1]], 1)


def white_level(colors: NDArray[Any], file: str) -> int:
    """Some tools write 0 to 255, or to 65535, where floats from 0 to 1 are expected."""
    lit = colors[np.isfinite(colors) & (colors > 0)]
    if (most := lit.max(initial=0)) <= 1:
        return 1
    if most <= 65535 and (lit == lit.round()).all():
        return 255 if most <= 255 else 65535
    # Filters and optimizers overshoot a little, or in a few places.
    if 8 < np.quantile(lit, 0.9) < 256:
        return 255
    if most > 2:
        warn(file, f"its colours go up to {most:g} and are kept so: their range is not clear")
    return 1


def loses_shape(exact: NDArray[Any], rounded: NDArray[Any]) -> bool:
    """Whether rounding moved the points by a part of their spacing that would show."""
    if not np.isfinite(rounded).all():
        exact, rounded = (rows[np.isfinite(rounded).all(1)] for rows in (exact, rounded))
    stride = 1 + len(exact) // 4096  # A sample of the points is enough.
    count, after = len(exact), exact[1::stride]
    exact, rounded = exact[::stride], rounded[::stride]
    steps = np.abs(after - exact[: len(after)]).max(1)
    if not steps.any():
        return False
    # The first is the spacing on a surface. The second holds for parts that lie far apart.
    even, ordered = np.ptp(exact, axis=0).max() / count**0.5, np.median(steps[steps > 0])
    return bool(np.quantile(np.abs(rounded - exact).max(1), 0.75) > min(even / 1e3, ordered / 10))


def narrowed(vertices: NDArray[Any], file: str, dtype: Any = np.float32) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        rounded = np.array(vertices, dtype, order="C")
        if vertices.itemsize > rounded.itemsize and loses_shape(vertices, rounded):
            warn(
                file,
                "it lies so far from the origin that float32 distorts it. Read it with "
                "`situ3d.read_mesh` or `situ3d.read_points` and `dtype=torch.float64`, and "
                "subtract its centre before converting it",
            )
    return rounded
