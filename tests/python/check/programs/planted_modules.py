"""A switched device, tensors left behind, misused DataParallel, and deaths by device mismatch."""

import os

import torch
from torch import nn

from harness import FIXED, expect, run_case


def nearest(points):
    if FIXED:
        with torch.cuda.device(points.device):
            return points + 1
    torch.cuda.set_device(points.device)  # ^switch_in_python
    return points + 1


def set_up(index):
    torch.cuda.set_device(index)


def switch_in_python():
    set_up(1)
    expect(nearest(torch.ones(3, device="cuda:2")), 2)


class Light(nn.Module):
    def __init__(self):
        super().__init__()
        self.base = nn.Parameter(torch.ones(3, device="cuda"))
        self.build()

    def build(self):
        self.specular = [self.base, self.base.detach() * 2]  # +moved

    def forward(self, x):
        return x * self.specular[1].to(x.device)


def moved():
    system = nn.ModuleDict({"material": nn.ModuleDict({"light": Light()})})
    system.to("cuda:1")  # ^moved
    if FIXED:
        system.material.light.build()


def rebuilt():
    light = nn.Linear(1, 1)
    light.diffuse = torch.ones(3, device="cuda")
    light.to("cuda:1")  # ^rebuilt
    light.diffuse = torch.ones(3, device="cuda:1" if FIXED else "cuda")
    if (child := os.fork()) == 0:
        del light.diffuse
        os._exit(0)
    os.waitpid(child, 0)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.utils.weight_norm(nn.Linear(4, 4))
        scale = torch.ones(4, device="cuda:0")  # +replicated
        if FIXED:
            self.register_buffer("scale", scale)
        else:
            self.scale = scale

    def forward(self, x):
        return self.linear(x) * self.scale.to(x.device)


def replicated():
    model, batch = Scaled().cuda(), torch.randn(8, 4, device="cuda")
    result = nn.DataParallel(model)(batch)  # ^replicated
    expect(result, model(batch), 1e-3)


def first_device():
    model = nn.Linear(4, 4).to("cuda:2" if FIXED else "cuda:0")
    parallel = nn.DataParallel(model, device_ids=[2, 3])  # ^first_device
    parallel(torch.ones(4, 4))  # +first_device


def legacy_constructor():
    points = torch.ones(2, 3, device="cuda:3")
    with torch.cuda.device(3 if FIXED else 0):
        scratch = torch.cuda.FloatTensor(2, 3).fill_(1)  # ^legacy_constructor
    expect(points + scratch, 2)  # +legacy_constructor


def bare_cuda():
    model = nn.Linear(3, 3).to("cuda:1")
    torch.cuda.set_device(1 if FIXED else 0)
    batch = torch.ones(2, 3, device="cuda")  # ^bare_cuda
    model(batch)  # +bare_cuda


def temporary():
    x = torch.ones(3, device="cuda:2")
    expect(x + torch.ones(3, device=x.device if FIXED else "cuda"), 2)  # ^temporary


def on_cpu():
    x = torch.ones(3, device="cuda:2")
    mask = torch.ones(3, device=x.device if FIXED else None)  # ^on_cpu
    expect(x * mask, 1)  # +on_cpu


class Offset(nn.Module):
    def forward(self, x):
        offset = torch.ones(4, device=x.device if FIXED else "cuda:0")  # ^in_replica
        return x + offset  # +in_replica


def in_replica():
    expect(nn.DataParallel(Offset())(torch.ones(8, 4, device="cuda:0")), 2)


if __name__ == "__main__":
    run_case(globals())
