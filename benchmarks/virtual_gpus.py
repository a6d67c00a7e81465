"""What a virtual GPU that is backed by the CPU costs, beside the plain CPU. It needs torchvision.

Run it as `situ3d check --cpu -- python benchmarks/virtual_gpus.py`.
"""

import statistics
import time
from collections.abc import Callable

import torch
from torchvision.models import resnet18

ROUNDS = 15


def tiny_sum(device: str) -> Callable[[], object]:
    a, b = torch.ones(4, device=device), torch.ones(4, device=device)
    return lambda: a + b


def training_step(device: str) -> Callable[[], object]:
    model = resnet18().to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images = torch.randn(8, 3, 224, 224, device=device)
    labels = torch.arange(8, device=device)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def seconds(call: Callable[[], object], repeats: int) -> float:
    begin = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - begin) / repeats


def main() -> None:
    for name, setup, repeats in (("a + b", tiny_sum, 2000), ("ResNet-18 step", training_step, 1)):
        calls = setup("cuda:3"), setup("cpu")
        _, *rounds = ([seconds(call, repeats) for call in calls] for _ in range(ROUNDS + 1))
        virtual, plain = (1e3 * statistics.median(side) for side in zip(*rounds, strict=True))
        ratio = statistics.median(virtual / plain for virtual, plain in rounds)
        print(f"{name}: {virtual:.4g} ms, against {plain:.4g} on the CPU: {ratio:.2f} times")


if __name__ == "__main__":
    main()
