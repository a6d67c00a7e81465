"""The processes of a run: one, or those that torchrun started on one machine or several."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch.distributed import PrefixStore, rendezvous  # type: ignore[attr-defined]

T = TypeVar("T")


def local_rank() -> int | None:
    """This process's number on its machine, or None without torchrun."""
    return int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None


def describe(error: OSError | ValueError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or repr(error)


class Ranks:
    """Errors travel through torchrun's store, which works for a rank that has found no GPU."""

    def __init__(self) -> None:
        self.index, self.count = 0, 1
        self._store: PrefixStore | None = None
        self._exchanges = 0
        if local_rank() is not None:
            store, self.index, self.count = next(rendezvous("env://"))
            # The store outlives a restart, with its keys.
            attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
            self._store = PrefixStore(f"situ3d/{attempt}", store)

    @contextmanager
    def together(self) -> Iterator[None]:
        """A bad input or file on one rank raises on all, so that none is left waiting for it."""
        try:
            yield
        except (OSError, ValueError) as error:
            self._exchange(describe(error))
            raise
        for rank, problem in enumerate(self._exchange("")):
            if problem:
                raise ValueError(f"rank {rank}: {problem}")

    @contextmanager
    def connected(self, device: torch.device) -> Iterator[None]:
        """Opens the process group. This must come before any other work on a GPU."""
        if self._store is None:
            yield
            return
        if len(set(self._exchange(device.type))) > 1:
            raise ValueError("only some ranks have a GPU; pass --device cpu to all")
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=self._store, rank=self.index, world_size=self.count)
        # Closing may wait for the other ranks, so a crash of this one alone leaves the group open.
        try:
            yield
        except (OSError, ValueError):
            dist.destroy_process_group()
            raise
        dist.destroy_process_group()

    def from_first(self, load: Callable[[], T]) -> T:
        """Calls `load` on rank 0 alone, so that no other machine needs the files it reads."""
        with self.together():
            box: list[Any] = [load() if self.index == 0 else None]
        if self._store is not None:
            dist.broadcast_object_list(box)
        loaded: T = box[0]
        return loaded

    def distribute(self, module: torch.nn.Module) -> torch.nn.Module:
        return module if self._store is None else torch.nn.parallel.DistributedDataParallel(module)

    def print(self, line: str) -> None:
        if self.index == 0:
            print(line, flush=True)

    def _exchange(self, text: str) -> list[str]:
        """Every rank's text."""
        if self._store is None:
            return [text]
        self._exchanges += 1
        keys = [f"exchange/{self._exchanges}/{rank}" for rank in range(self.count)]
        self._store.set(keys[self.index], text.encode(errors="backslashreplace").decode())
        texts = [self._store.get(key).decode() for key in keys]
        self._store.set(f"{keys[self.index]}/done", "")
        if self.index == 0:  # The store may end with it.
            self._store.wait([f"{key}/done" for key in keys])
        return texts
