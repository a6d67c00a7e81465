"""Mesa's llvmpipe as a peer of the CPU rasterizer, through moderngl and EGL.

It is given every advantage that OpenGL allows: the corners of all faces are gathered and uploaded
before the clock starts.
"""

import importlib
import os

import torch
from torch import Tensor

from .measuring.workload import Call, Inputs

VERTEX_SHADER = """
#version 330
in vec4 position;
out vec2 weights;
flat out float id;
void main() {
    weights = vec2(gl_VertexID % 3 == 0, gl_VertexID % 3 == 1);
    id = gl_VertexID / 3 + 1;
    gl_Position = position;
}
"""
FRAGMENT_SHADER = """
#version 330
in vec2 weights;
flat in float id;
out vec4 result;
void main() { result = vec4(weights, 2 * gl_FragCoord.z - 1, id); }
"""


def rasterize(x: Inputs) -> Call:
    os.environ.update(LIBGL_ALWAYS_SOFTWARE="1", LP_NUM_THREADS=str(torch.get_num_threads()))
    moderngl = importlib.import_module("moderngl")
    gl = moderngl.create_context(
        standalone=True, backend="egl", libgl="libGL.so.1", libegl="libEGL.so.1"
    )
    if "llvmpipe" not in gl.info["GL_RENDERER"]:
        raise RuntimeError(f"OpenGL runs on {gl.info['GL_RENDERER']}")
    gl.enable(moderngl.DEPTH_TEST)
    program = gl.program(vertex_shader=VERTEX_SHADER, fragment_shader=FRAGMENT_SHADER)
    size = x.size[::-1]
    views = [
        (
            gl.vertex_array(program, gl.buffer(corners.numpy()), "position"),
            gl.framebuffer(gl.renderbuffer(size, dtype="f4"), gl.depth_renderbuffer(size)),
        )
        for corners in x.positions.detach()[:, x.faces.long()]
    ]

    def call() -> Tensor:
        samples = torch.empty(len(views), *x.size, 4)
        # All views are queued first, so that one's vertices overlap another's pixels.
        for corners, target in views:
            target.use()
            target.clear()
            corners.render()
        for (_, target), image in zip(views, samples, strict=True):
            target.read_into(image.numpy(), components=4, dtype="f4")
        return samples

    return call
