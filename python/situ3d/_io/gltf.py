"""The scene of a glTF or GLB file as one mesh. trimesh would repeat the vertices that primitives
share, skip fans, and ignore where a texture is placed."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .files import warn
from .geometry import Geometry, Look
from .gltf_data import Gltf
from .images import decode_image

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
# Extensions that are read, or that change only what a `Mesh` does not hold.
_HARMLESS = (
    "KHR_mesh_quant",
    "KHR_texture_",
    "EXT_texture_",
    "KHR_material",
    "KHR_light",
    "KHR_technique",
)
_MOST_ROWS = 2**28  # Instances can multiply a small file without limit.


class _Part(NamedTuple):
    """A primitive, in the coordinates of its mesh."""

    vertices: NDArray[Any]
    faces: NDArray[np.int64]
    uvs: NDArray[Any]  # With no rows if there are none.
    uv_faces: NDArray[np.int64]
    colors: NDArray[Any] | None
    face_materials: NDArray[np.int64]


def read_gltf(data: bytes, file: str) -> Geometry:
    with _expecting_valid_json():
        return _mesh(Gltf(data, file))


@contextlib.contextmanager
def _expecting_valid_json() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"invalid glTF: {error} is missing or unknown") from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"invalid glTF: a value has the wrong form ({error})") from None


@contextlib.contextmanager
def _optional(gltf: Gltf, what: str) -> Iterator[None]:
    """Turns an error into a warning, and goes on after the block."""
    try:
        with _expecting_valid_json():
            yield
    except ValueError as error:
        warnings.warn(f"{gltf.file} loads without {what}: {error}", stacklevel=1)


def _mesh(gltf: Gltf) -> Geometry:
    for name in gltf.tree.get("extensionsRequired", []):
        if not name.startswith(_HARMLESS):
            raise ValueError(f"it needs {name}; export it again without that extension")
    primitives = functools.cache(lambda mesh: list(_primitives(gltf, mesh)))
    parts: list[_Part] = []
    placed: list[tuple[_Part, NDArray[np.float64]]] = []
    starts, vertex_count, face_count = [], 0, 0
    for mesh, matrix in _instances(gltf):
        shared: dict[object, int] = {}
        for key, part in primitives(mesh):
            if key not in shared:
                shared[key], vertex_count = vertex_count, vertex_count + len(part.vertices)
                placed.append((part, matrix))
            parts.append(part)
            starts.append((shared[key], np.linalg.det(matrix[:3, :3]) < 0))
            face_count += len(part.faces)
        if max(vertex_count, face_count) > _MOST_ROWS:
            raise ValueError(f"its scene has more than {_MOST_ROWS} vertices or faces")
    if not parts:
        raise ValueError("holds no faces")

    faces, uv_faces, uv_count = [], [], 0
    for part, (start, mirrored) in zip(parts, starts, strict=True):
        winding = [0, 2, 1] if mirrored else [0, 1, 2]
        faces.append(part.faces[:, winding] + start)
        uv_faces.append(np.where(part.uv_faces < 0, -1, part.uv_faces[:, winding] + uv_count))
        uv_count += len(part.uvs)
    colors = None
    if any(part.colors is not None for part in parts):
        white = functools.partial(np.ones_like, dtype=np.float32)
        colors = np.vstack([white(p.vertices) if p.colors is None else p.colors for p, _ in placed])
    image = functools.cache(lambda index: _image(gltf, index))
    return Geometry(
        np.vstack([part.vertices @ matrix[:3, :3].T + matrix[:3, 3] for part, matrix in placed]),
        np.vstack(faces),
        np.vstack([part.uvs for part in parts]),
        np.vstack(uv_faces),
        colors,
        face_materials=np.concatenate([part.face_materials for part in parts]),
        look=lambda index: _material(gltf, index, image),
    )


def _instances(gltf: Gltf) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Each mesh of the default scene with its matrix, depth first."""
    if not gltf.tree.get("scenes"):
        yield from ((mesh, np.eye(4)) for mesh in range(len(gltf.tree.get("meshes", []))))
        return
    roots = gltf.item("scenes", gltf.tree.get("scene", 0)).get("nodes", [])
    stack, seen = [(index, np.eye(4)) for index in reversed(roots)], set()
    while stack:
        index, parent = stack.pop()
        node = gltf.item("nodes", index)
        if index in seen:
            raise ValueError(f"nodes[{index}] is in the scene twice, or is its own ancestor")
        if "EXT_mesh_gpu_instancing" in node.get("extensions", {}):
            raise ValueError("it uses EXT_mesh_gpu_instancing; export it again without that")
        seen.add(index)
        matrix = parent @ _matrix(node)
        if "mesh" in node:  # Joints place a skinned mesh, and its node does not.
            yield node["mesh"], np.eye(4) if "skin" in node else matrix
        stack += ((child, matrix) for child in reversed(node.get("children", [])))


def _matrix(node: dict[str, Any]) -> NDArray[np.float64]:
    if "matrix" in node:
        return _vector(node, "matrix", [0] * 16).reshape(4, 4).T
    rotation = _vector(node, "rotation", [0, 0, 0, 1])
    x, y, z, w = rotation / np.linalg.norm(rotation)
    cross, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    matrix[:3, :3] += 2 * (w * cross + cross @ cross)
    matrix[:3, :3] *= _vector(node, "scale", [1, 1, 1])
    matrix[:3, 3] = _vector(node, "translation", [0, 0, 0])
    return matrix


def _primitives(gltf: Gltf, mesh: int) -> Iterator[tuple[object, _Part]]:
    """With a key that is equal for those that share their vertices."""
    colors_in = functools.cache(lambda index: _srgb(gltf.array(index, 3, 4)[:, :3]))
    for primitive in gltf.item("meshes", mesh)["primitives"]:
        attributes, mode = primitive["attributes"], primitive.get("mode", _TRIANGLES)
        if mode in range(_TRIANGLES):  # Points and lines.
            continue
        if "POSITION" not in attributes:
            warn(gltf.file, f"skipped a primitive of meshes[{mesh}] that has no POSITION")
            continue
        vertices = gltf.array(attributes["POSITION"], 3)
        indices = primitive.get("indices")
        order = np.arange(len(vertices)) if indices is None else gltf.array(indices, 1)[:, 0]
        if order.dtype.kind == "f" or ((order < 0) | (order >= len(vertices))).any():
            raise ValueError(f"a face of meshes[{mesh}] refers to a vertex that it does not have")
        faces = _faces(order.astype(np.int64), mode)
        if mode == _TRIANGLES and len(order) % 3:
            warn(gltf.file, f"skipped a face of meshes[{mesh}] that has fewer than 3 corners")

        material, texture, uvs, colors = -1, {}, None, None
        with _optional(gltf, "a material"):
            if (index := primitive.get("material")) is not None:
                texture, material = _base_color(gltf, index)[1], index
        with _optional(gltf, f"texture coordinates of meshes[{mesh}]"):
            placement = texture.get("extensions", {}).get("KHR_texture_transform", {})
            name = f"TEXCOORD_{placement.get('texCoord', texture.get('texCoord', 0))}"
            if (uv_set := attributes.get(name)) is not None:
                uvs = _place(_one_each(gltf.array(uv_set, 2), vertices), placement)
        with _optional(gltf, f"colours of meshes[{mesh}]"):
            if (color_set := attributes.get("COLOR_0")) is not None:
                colors = _one_each(colors_in(color_set), vertices)
        used, uv_faces = np.unique(faces, return_inverse=True)  # The rest may be other primitives'.
        yield (
            (attributes["POSITION"], color_set),
            _Part(
                vertices,
                faces,
                np.zeros((0, 2)) if uvs is None else uvs[used],
                np.full_like(faces, -1) if uvs is None else uv_faces.reshape(-1, 3),
                colors,
                np.full(len(faces), material),
            ),
        )


def _one_each(rows: NDArray[Any], vertices: NDArray[Any]) -> NDArray[Any]:
    if len(rows) != len(vertices):
        raise ValueError(f"there are {len(rows)} for {len(vertices)} vertices")
    return rows


def _faces(order: NDArray[np.int64], mode: int) -> NDArray[np.int64]:
    if mode == _TRIANGLES:
        return order[: len(order) // 3 * 3].reshape(-1, 3)
    i = np.arange(len(order) - 2)
    if mode == _STRIP:
        return order[np.stack([i, i + 1 + i % 2, i + 2 - i % 2], 1)]
    if mode == _FAN:
        return order[np.stack([0 * i, i + 1, i + 2], 1)]
    raise ValueError(f"a primitive has the unknown mode {mode!r}")


def _place(uvs: NDArray[Any], placement: dict[str, Any]) -> NDArray[Any]:
    angle = float(placement.get("rotation", 0))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    scaled = uvs * _vector(placement, "scale", [1, 1])
    return np.asarray(scaled @ turn + _vector(placement, "offset", [0, 0]))


def _base_color(gltf: Gltf, index: int) -> tuple[NDArray[np.float64], dict[str, Any]]:
    """A material's linear factor, and the reference to its texture."""
    material = gltf.item("materials", index)
    if old := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        return _vector(old, "diffuseFactor", [1] * 4), old.get("diffuseTexture", {})
    model = material.get("pbrMetallicRoughness", {})
    return _vector(model, "baseColorFactor", [1] * 4), model.get("baseColorTexture", {})


def _material(gltf: Gltf, index: int, image: Callable[[int], Any]) -> Look:
    (factor, reference), pixels = _base_color(gltf, index), None
    if reference:
        with _optional(gltf, "a texture"):
            texture = gltf.item("textures", reference["index"])
            # An extension may hold the only image, in a newer format.
            choices = [texture, *texture.get("extensions", {}).values()]
            pixels = next((image(each["source"]) for each in choices if "source" in each), None)
    name = str(gltf.item("materials", index).get("name") or "")
    return name, _srgb(factor[:3]), pixels


def _image(gltf: Gltf, index: int) -> NDArray[np.float32]:
    image = gltf.item("images", index)
    data = gltf.resource(image["uri"]) if "uri" in image else gltf.view(image["bufferView"])
    return decode_image(bytes(data), image.get("uri", f"images[{index}]")[:80])


def _vector(owner: dict[str, Any], key: str, default: list[int]) -> NDArray[np.float64]:
    values = np.array(owner.get(key, default), np.float64)
    if values.shape != (len(default),):
        raise ValueError(f"'{key}' must be {len(default)} numbers, got {values.size}")
    return values


def _srgb(linear: NDArray[Any]) -> NDArray[Any]:
    curve = 1.055 * np.abs(linear, dtype=np.float64) ** (1 / 2.4) - 0.055
    return np.asarray(np.where(linear > 0.0031308, curve, 12.92 * linear))
