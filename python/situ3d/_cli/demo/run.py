"""Renders views of a known material, forgets the material, and recovers it from the views."""

import dataclasses
import math
import sys
import time
import warnings
from pathlib import Path

import torch
from torch import Tensor
from tqdm import trange

import situ3d
from situ3d._io.images import write_png
from situ3d._io.mesh import Mesh
from situ3d._io.write import write_obj

from . import assets
from .ranks import Ranks
from .renderer import Material, Renderer, from_srgb, spread_views, to_srgb

DEFAULT_STEPS = 200

_IMAGE_SIDE = 256
_ALBEDO_SIDE = 256
_FINISH_SIDE = 64
_LIGHT_SIDE = 128
_TRAINING_VIEWS = 48
_HELD_OUT_VIEWS = 7
_VIEWS_PER_STEP = 3
_LEARNING_RATE = 0.03
_SMOOTHNESS = 3e-4
_MAP_FILES = {"map_Kd": "albedo.png", "map_Pr": "roughness.png", "map_Pm": "metallic.png"}
_MESH_FILES = ("mesh.obj", "mesh.mtl", *_MAP_FILES.values())


def run_demo(
    ranks: Ranks,
    device: torch.device,
    mesh_path: Path | None,
    env_path: Path | None,
    steps: int,
    out: Path,
) -> None:
    """Rank 0 alone reads files, prints and writes."""
    mesh, panorama = ranks.from_first(lambda: _prepare(mesh_path, env_path, out))
    place = f"{device}" if ranks.count == 1 else f"{ranks.count} {device.type} ranks"
    ranks.print(f"situ3d {situ3d.__version__} on {place}: {len(mesh.faces)} faces, {steps} steps")

    render = Renderer(mesh, situ3d.EnvironmentLight.from_latlong(panorama.to(device), _LIGHT_SIDE))
    truth = _true_material(mesh, device)
    start = Material(*(torch.full_like(map, 0.5) for map in truth))
    began = time.perf_counter()
    result = _fit(ranks, render, truth, start, steps)
    ranks.print(f"Fitted in {time.perf_counter() - began:.1f} s")
    with ranks.together():
        if ranks.index == 0:
            _report(out, mesh, render, truth, start, result)


def _prepare(mesh_path: Path | None, env_path: Path | None, out: Path) -> tuple[Mesh, Tensor]:
    mesh, panorama = _load_mesh(mesh_path), _load_panorama(env_path)
    out.mkdir(parents=True, exist_ok=True)
    beside_mesh = mesh_path is not None and out.samefile(mesh_path.parent)
    if beside_mesh and any((out / name).exists() for name in _MESH_FILES):
        raise ValueError(f"{out} holds the input mesh, whose files could be overwritten")
    return mesh, panorama


def _report(
    out: Path, mesh: Mesh, render: Renderer, truth: Material, start: Material, result: Material
) -> None:
    held_out = spread_views(_HELD_OUT_VIEWS, 1.0, truth.albedo.device)
    (target, covered), (first, _), (last, _) = (
        render(material, held_out, _IMAGE_SIDE) for material in (truth, start, result)
    )
    _write_outputs(out, mesh, result, torch.cat([target, first, last], 2)[2:5])
    print(f"Wrote {out / 'result.png'} (target, start, result) and {out / 'mesh.obj'}")
    print(f"Before fitting: {_psnr(first, target, covered):.2f} dB")
    print(f"PSNR on held-out views: {_psnr(last, target, covered):.2f} dB")


class _Estimate(torch.nn.Module):
    def __init__(self, render: Renderer, start: Material) -> None:
        super().__init__()
        self.render = render
        self.albedo, self.finish = (torch.nn.Parameter(map.clone()) for map in start)

    def forward(self, views: Tensor) -> Tensor:
        return self.render(Material(self.albedo, self.finish), views, _IMAGE_SIDE)[0]


def _fit(ranks: Ranks, render: Renderer, truth: Material, start: Material, steps: int) -> Material:
    # Each rank has a spiral of its own, and each batch takes views from all around.
    turn = math.tau * ranks.index / ranks.count
    views = spread_views(_TRAINING_VIEWS, turn, start.albedo.device)
    batches = views.view(_VIEWS_PER_STEP, -1, 3).unbind(1)
    targets = [render(truth, batch, _IMAGE_SIDE)[0] for batch in batches[:steps]]
    estimate = _Estimate(render, start)
    material, model = Material(estimate.albedo, estimate.finish), ranks.distribute(estimate)
    optimizer = torch.optim.Adam([{"params": map} for map in material], betas=(0.8, 0.95), eps=1e-9)
    for step in trange(steps, desc="Fitting", unit="step", disable=ranks.index != 0):
        for group, rate in zip(optimizer.param_groups, _learning_rates(step / steps), strict=True):
            group["lr"] = rate
        batch = step % len(batches)
        image = model(batches[batch])
        # Smoothness carries the estimate into texels that the views say little about.
        bumps = sum(map.diff(dim=axis).square().mean() for map in material for axis in (0, 1))
        loss = torch.nn.functional.mse_loss(image, targets[batch]) + _SMOOTHNESS * bumps
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for map in material:
            map.detach().clamp_(0, 1)
    result = Material(*(map.detach() for map in material))
    if not all(map.isfinite().all() for map in result):
        raise ValueError("the fit diverged")
    return result


def _learning_rates(progress: float) -> tuple[float, float]:
    """The finish starts late, or dark paint would turn to metal before its albedo caught up."""
    rate = _LEARNING_RATE * math.cos(progress * math.pi / 2) ** 2
    return rate, rate * min(max(progress / 0.1 - 1, 0), 1)


def _load_mesh(path: Path | None) -> Mesh:
    """With texture coordinates and one material."""
    if path is None:
        return assets.knot()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mesh = situ3d.read_mesh(path, dtype=torch.float64)
    corners = mesh.vertices[mesh.faces]
    if not torch.linalg.cross(*corners.diff(dim=1).unbind(1)).any():
        raise ValueError(f"{path}: none of its faces has any area")
    notes = [str(warning.message) for warning in caught]
    mesh, ignored = _with_one_material(mesh)
    if ignored:
        notes.append(f"{path}: the demo fits one texture, and ignores {' and '.join(ignored)}")
    for note in notes:
        print(f"situ3d: {note}", file=sys.stderr)
    return mesh if mesh.uvs is not None else assets.with_spherical_uvs(mesh)


def _with_one_material(mesh: Mesh) -> tuple[Mesh, list[str]]:
    """Keeps the textured material with the most faces, and tells what it leaves out."""
    counts = mesh.face_materials.bincount().tolist()
    kept, _ = max(
        zip(mesh.materials, counts, strict=True),
        key=lambda pair: (pair[0].texture is not None, pair[1]),
    )
    ignored = [] if mesh.colors is None else ["the vertex colours"]
    if len(counts) > 1:
        exception = "" if kept.texture is None else f" but '{kept.name}'"
        ignored.append(f"all {len(counts)} materials{exception}")
    everywhere = torch.zeros_like(mesh.face_materials)
    return dataclasses.replace(mesh, materials=(kept,), face_materials=everywhere), ignored


def _load_panorama(path: Path | None) -> Tensor:
    """Exposed to a fixed mean, so that neither a dim map nor a bright one decides the score."""
    panorama = torch.from_numpy(assets.sky()) if path is None else situ3d.read_image(path)
    panorama = panorama.clamp(min=0)
    if not 0 < panorama.mean() < math.inf:
        raise ValueError(f"{path}: the panorama is all black, or holds values that are not finite")
    return panorama * (0.8 / panorama.mean())


def _true_material(mesh: Mesh, device: torch.device) -> Material:
    (material,) = mesh.materials
    if material.texture is None:
        albedo = torch.from_numpy(assets.albedo_pattern(_ALBEDO_SIDE))
    else:
        planes = (from_srgb(material.texture) * from_srgb(material.color)).permute(2, 0, 1)
        albedo = torch.nn.functional.adaptive_avg_pool2d(planes, _ALBEDO_SIDE).permute(1, 2, 0)
    finish = torch.from_numpy(assets.finish_pattern(_FINISH_SIDE))
    return Material(albedo.contiguous().to(device), finish.to(device))


def _psnr(image: Tensor, target: Tensor, covered: Tensor) -> float:
    """Over the mesh's pixels alone: the background is always right, and would flatter it."""
    error = (image - target).masked_select(covered).square().mean()
    return -10 * error.log10().item()


def _write_outputs(out: Path, mesh: Mesh, material: Material, comparisons: Tensor) -> None:
    pictures = {
        "result": comparisons.flatten(0, 1).flip(0),
        "albedo": to_srgb(material.albedo),
        "roughness": material.finish[..., :1],
        "metallic": material.finish[..., 1:],
    }
    for name, picture in pictures.items():
        write_png(out / f"{name}.png", picture.cpu().numpy())
    write_obj(out / "mesh.obj", mesh, _MAP_FILES)
