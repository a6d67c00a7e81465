"""Records who this process is in a distributed run, and which GPUs it chooses and uses."""

import inspect
import os
from typing import Any

from .._finding import Stack
from .._journal import Journal
from .patching import Hook, harmless, intercept


class Rank:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.chosen: dict[str, int] = {}
        rank, size = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
        if rank.isdecimal() and size.isdecimal():
            self._join(int(rank), int(size))

    def on_context(self, device: int, stack: Stack) -> None:
        self.journal.write(context_on=_machine_name(device), stack=stack)

    def choose(self, device: int, through: str) -> None:
        if self.chosen.get(through) != device:
            self.chosen[through] = device
            self.journal.write(chosen_gpu=_machine_name(device), through=through)

    def install(self) -> None:
        import torch

        if not torch.distributed.is_available():
            return

        # Both `init_process_group` and `new_group` come through here.
        @intercept(torch.distributed.distributed_c10d, "_new_process_group_helper")
        def _(original: Hook, *arguments: Any, **keywords: Any) -> Any:
            call = inspect.signature(original).bind(*arguments, **keywords)
            with harmless():
                self._on_new_group(call.arguments)
            return original(*arguments, **keywords)

        @intercept(torch.nn.parallel.DistributedDataParallel, "__init__")
        def _(original: Hook, wrapper: Any, *arguments: Any, **keywords: Any) -> None:
            original(wrapper, *arguments, **keywords)
            with harmless():
                if wrapper.device.type == "cuda":
                    self.choose(wrapper.device.index, "ddp")

    def _on_new_group(self, arguments: dict[str, Any]) -> None:
        if not arguments["global_ranks_in_group"]:
            self._join(arguments["group_rank"], arguments["group_size"])
        if (device := arguments.get("device_id")) is not None and device.type == "cuda":
            self.choose(device.index, "set_device")

    def _join(self, rank: int, size: int) -> None:
        local = os.environ.get("LOCAL_RANK", "")
        self.journal.write(
            rank=rank,
            size=size,
            job=os.environ.get("MASTER_PORT", ""),
            usual_gpu=_machine_name(int(local) if local.isdecimal() else rank),
        )


def _machine_name(device: int) -> str:
    """What a device is called outside this process."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return visible[device % len(visible)].strip() or str(device)
