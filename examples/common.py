"""What the examples share: their options, the process group, the picture and the check."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.distributed import PrefixStore, rendezvous  # type: ignore[attr-defined]
from tqdm import trange

import situ3d

PANEL_HEIGHT = 256


class Run(NamedTuple):
    device: torch.device
    steps: int
    rank: int

    def progress(self) -> Iterable[int]:
        steps: Iterable[int] = trange(self.steps, unit="step", disable=self.rank != 0)
        return steps

    def distribute(self, module: nn.Module) -> nn.Module:
        """Under torchrun, a wrapper that averages the module's gradients over the ranks."""
        return nn.parallel.DistributedDataParallel(module) if dist.is_initialized() else module


class Result(NamedTuple):
    measure: str
    score: float
    baseline: tuple[str, float]  # A trivial method, and its score.
    picture: list[dict[str, Tensor]]  # Rows of titled [height, width, 3] images, RGB in [0, 1].


def launch(
    example: Callable[[Run], Result],
    *,
    steps: int = 0,
    at_least: float | None = None,
    at_most: float = math.inf,
    distributed: bool = False,
) -> None:
    """Runs an example, saves its picture, and exits with status 1 if it misses its bound."""
    side, bound = ("at most", at_most) if at_least is None else ("at least", at_least)
    parser = argparse.ArgumentParser(formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    has_gpu = torch.cuda.is_available() and "cuda" in situ3d.back_ends()
    parser.add_argument("--device", default="cuda" if has_gpu else "cpu", help="cpu or cuda[:N]")
    parser.add_argument("--out", type=Path, default="situ3d-demo", help="the picture's folder")
    parser.add_argument("--bound", type=float, default=bound, help=f"the result must be {side}")
    if steps:
        parser.add_argument("--steps", type=int, default=steps, help="of the optimizer")
    options = parser.parse_args()
    path = options.out / Path(parser.prog).with_suffix(".png")
    store, rank, ranks = None, 0, 1
    if "LOCAL_RANK" in os.environ:  # Set by torchrun.
        store, rank, ranks = next(rendezvous("env://"))
        store = PrefixStore(os.getenv("TORCHELASTIC_RESTART_COUNT", "0"), store)

    def together(stage: Callable[[], None]) -> None:
        """If one rank fails, all stop. They talk through the store, which needs no GPU."""
        problem = ""
        try:
            stage()
        except (OSError, ValueError) as error:
            problem = f"{parser.prog}: {f'rank {rank}: ' if rank else ''}{error}"
        if store is not None:
            keys = [f"{stage.__name__}/{i}" for i in range(ranks)]
            store.set(keys[rank], problem)
            problem = next(filter(None, (store.get(key).decode() for key in keys)), "")
            store.set(f"{keys[rank]}/done", "")
            if rank == 0:  # The store may end with it.
                store.wait([f"{key}/done" for key in keys])
        if problem:
            sys.exit(problem if os.getenv("LOCAL_RANK", "0") == "0" else 1)

    def prepare() -> None:
        if ranks > 1 and not distributed:
            raise ValueError("this example is one process; run it without torchrun")
        options.device = choose_device(options.device, has_gpu)
        if rank == 0:
            options.out.mkdir(parents=True, exist_ok=True)

    def report() -> None:
        if rank == 0:
            save_picture(path, result.picture)
            print(f"Wrote {path}\nBaseline, {result.baseline[0]}: {result.baseline[1]:.2f}")
            print(f"{result.measure}: {result.score:.2f} ({side} {options.bound:g})", flush=True)
            margin = options.bound - result.score
            if not (margin >= 0 if at_least is None else margin <= 0):
                raise ValueError("the result misses its bound")

    together(prepare)
    if store is not None:
        if options.device.type == "cuda":
            torch.cuda.set_device(options.device)
        backend = "nccl" if options.device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=store, rank=rank, world_size=ranks)
    torch.manual_seed(0)
    result = example(Run(options.device, getattr(options, "steps", 0), rank))
    if store is not None:
        dist.destroy_process_group()
    together(report)


def choose_device(name: str, has_gpu: bool) -> torch.device:
    if "LOCAL_RANK" in os.environ and name.startswith("cuda:"):
        raise ValueError(f"each rank takes the GPU of its LOCAL_RANK: pass cuda, not {name}")
    name = f"cuda:{os.getenv('LOCAL_RANK', '0')}" if name == "cuda" else name
    present = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count() if has_gpu else 0))]
    if name not in present:
        raise ValueError(f"there is no device {name!r}; situ3d can use {', '.join(present)}")
    return torch.device(name)


def psnr(image: Tensor, truth: Tensor) -> float:
    return -10 * (image - truth).square().mean().log10().item()


def save_picture(path: Path, rows: list[dict[str, Tensor]]) -> None:
    def panel(title: str, image: Tensor) -> Tensor:
        pixels = (255 * image.detach().clamp(0, 1)).round().byte().cpu().numpy()
        width = round(pixels.shape[1] * PANEL_HEIGHT / len(pixels))
        sheet = Image.new("RGB", (width + 4, PANEL_HEIGHT + 28), "white")
        sheet.paste(Image.fromarray(pixels).resize((width, PANEL_HEIGHT)), (2, 26))
        ImageDraw.Draw(sheet).text((4, 8), title, "black")
        return torch.from_numpy(np.array(sheet))

    picture = torch.cat([torch.cat([panel(*item) for item in row.items()], 1) for row in rows])
    Image.fromarray(picture.numpy()).save(path)
