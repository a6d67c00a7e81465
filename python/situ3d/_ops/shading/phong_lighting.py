"""What `phong` needs to know of an image, from a camera, a light and a material."""

from typing import Any

from torch import Tensor

from situ3d._runtime.operator import Operator

_phong_lighting = Operator("phong_lighting")


def phong_lighting(*parts: Tensor) -> Tensor:
    """[images or 1, 16] for `phong_under`, from the inputs that phong_lighting_op.hpp lists."""
    return _phong_lighting(*parts)[0]


@_phong_lighting.gradient
def _(*arguments: Any) -> list[Tensor | None]:
    per_image = _phong_lighting.backward(*arguments)
    return [
        None if grad is None else grad.sum_to_size(part.shape)
        for grad, part in zip(per_image, arguments, strict=False)
    ]
