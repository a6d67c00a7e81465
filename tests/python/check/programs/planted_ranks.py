"""Mistakes of distributed programs. All but `spawned` are run by torchrun."""

import os
import tempfile

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from harness import FIXED, expect, run_case


def train(model, rank):
    model = DistributedDataParallel(model, device_ids=[rank])  # +nested
    model(torch.full((2, 1), rank + 1.0, device=rank)).sum().backward()
    expect(next(model.parameters()).grad, 3)
    dist.destroy_process_group()


def early_context():
    rank = int(os.environ["LOCAL_RANK"])
    if FIXED:
        torch.cuda.set_device(rank)
    statistics = torch.zeros(3, device="cuda")  # ^early_context
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl")
    train(nn.Linear(1, 1).cuda(), rank)
    expect(statistics, 0)


def nested():
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl")
    model = nn.Linear(1, 1).cuda()
    train(model if FIXED else nn.DataParallel(model), rank)  # ^nested


def worker(rank, folder):
    """Never selects its device, which is fine as long as it names it everywhere."""
    dist.init_process_group("nccl", f"file://{folder}/store", rank=rank, world_size=2)
    weights = torch.ones(1, 1).to(rank if FIXED else 0)  # ^spawned
    model = nn.Linear(1, 1).to(rank)
    model.weight.data.copy_(weights)
    train(model, rank)


def spawned():
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(worker, (folder,), nprocs=2)


if __name__ == "__main__":
    run_case(globals())
