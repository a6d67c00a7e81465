"""Normals at the vertices of meshes."""

from torch import Tensor

from situ3d._runtime.arguments import faces_per_image, per_vertex
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run


def vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    """The area-weighted mean of the normals of each vertex's faces, of unit length or zero.

    Args:
        vertices: [meshes, vertices, 3] or [vertices, 3], which is also the result's shape.
        faces: [meshes, faces, 3] or [faces, 3], counter-clockwise seen from outside. A face with an
            index out of range is skipped.
    """
    normals: Tensor = _vertex_normals(
        per_vertex("vertices", vertices, "3"), faces_per_image(faces)
    )[0]
    return normals if vertices.ndim == 3 else normals[0]


@Kernel
def _vertex_normals(run: Run, vertices: Tensor, faces: Tensor) -> Outputs:
    outputs = vertices.new_empty(*vertices.shape), vertices.new_empty(*vertices.shape)
    run(vertices, faces, *outputs)
    return outputs


@_vertex_normals.gradient(keep_outputs=[1])
def _(back: Backward, vertices: Tensor, faces: Tensor) -> Outputs:
    return *_vertex_normals_backward(vertices, faces, *back.kept, back.grads[0]), None


@Kernel
def _vertex_normals_backward(
    run: Run, vertices: Tensor, faces: Tensor, sums: Tensor, grad_normals: Tensor
) -> Outputs:
    grad_vertices = vertices.new_empty(*vertices.shape)
    run(vertices, faces, sums, grad_normals, grad_vertices)
    return (grad_vertices,)
