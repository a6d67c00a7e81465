"""Signal handlers run during a long call on the CPU, and one that raises ends it."""

import contextlib
import itertools
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
import torch
from torch import rand

import situ3d
from situ3d import _core
from situ3d._runtime import hooks


def overdraw(count):
    """Faces that each cover the whole screen."""
    corners = torch.tensor([[[-2.0, -2, 0.5, 1], [6, -2, 0.5, 1], [-2, 6, 0.5, 1]]])
    return corners, torch.arange(3, dtype=torch.int32).repeat(count, 1)


def among_itself(search, points, *arguments, **options):
    return partial(search, points, points, *arguments, **options)


def everywhere(rows, k):
    return torch.randint(50_000, (1, rows, k), dtype=torch.int32)


# Each takes seconds at least, and most of them within a single piece of a loop.
LONG_CALLS = {
    "knn of features": lambda: among_itself(situ3d.knn, rand(1, 100_000, 128), 4),
    "manhattan": lambda: among_itself(situ3d.knn, rand(1, 100_000, 128), 4, metric="manhattan"),
    "many neighbours": lambda: partial(situ3d.knn, rand(1, 10**6, 3), rand(1, 1, 3), 10**6),
    "hollow ball": lambda: partial(
        situ3d.ball_query, rand(1, 10**6, 3), rand(1, 10**5, 3), 1, 9, min_radius=8
    ),
    "sampling": lambda: partial(situ3d.farthest_points, rand(1, 100_000, 32), 100_000),
    # The caller's thread is soon done, and waits for the one that took the second cloud.
    "uneven sampling": lambda: partial(
        situ3d.farthest_points, rand(2, 50_000, 32), 50_000, lengths=[4000, 50_000]
    ),
    "mean shift": lambda: partial(situ3d.mean_shift, rand(1, 300_000, 3), 0.1),
    "election": lambda: partial(situ3d.mean_shift, rand(1, 500_000, 3), 0.1, max_steps=0),
    "pooling": lambda: partial(
        situ3d.max_pool_features, rand(1, 50_000, 256), everywhere(8, 10**6)
    ),
    "prefilter": lambda: partial(situ3d.prefilter_ggx, rand(6, 512, 512, 3), 1.0),
    "table": lambda: partial(situ3d.split_sum_table, 2048),
    "rasterize": lambda: partial(situ3d.rasterize, *overdraw(10**6), (32, 2048)),
    "layers": lambda: partial(situ3d.rasterize_soft, *overdraw(10**6), (32, 1024), k=4),
    "silhouette": lambda: partial(situ3d.soft_silhouette, *overdraw(10**6), (32, 1024)),
}


@contextlib.contextmanager
def alarms(handler):
    before = signal.signal(signal.SIGALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def assert_stoppable(call, turns=4):
    """Signals that wait for a call to return are merged, so it would not get this many turns."""
    times = [time.monotonic()]

    def handler():
        times.append(time.monotonic())
        if len(times) == turns + 1:
            raise KeyboardInterrupt

    with alarms(handler), pytest.raises(KeyboardInterrupt):
        call()
    assert max(b - a for a, b in itertools.pairwise([*times, time.monotonic()])) < 1
    line = torch.arange(3000.0).view(1, -1, 1)
    assert situ3d.knn(line, line, 1).indices.flatten().tolist() == list(range(3000))


@pytest.fixture(params=["one thread", "torch's threads", "own threads"])
def pool(request, threads):
    threads(1 if request.param == "one thread" else 2)
    if request.param == "own threads":
        _core.connect_to_torch(hooks, None)
    yield
    _core.connect_to_torch(hooks, hooks.exchange_api())


@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_long_call_stops_and_the_next_works(name, threads):
    threads(2)
    assert_stoppable(LONG_CALLS[name]())


@pytest.mark.usefixtures("pool")
def test_it_stops_whichever_thread_has_the_long_piece():
    assert_stoppable(LONG_CALLS["uneven sampling"](), turns=8)


def test_a_backward_pass_stops(threads, deterministic):
    threads(1)
    positions, faces = overdraw(1)
    positions[..., :2] *= 0.1
    image = situ3d.soft_silhouette(
        positions.requires_grad_(), faces.repeat(150, 1), (1024, 1024), sigma=1.0, blur=9.0
    )
    assert_stoppable(image.sum().backward, turns=3)


@pytest.mark.usefixtures("pool")
def test_a_handler_that_returns_changes_nothing_and_may_call_operators():
    points, few = rand(1, 20_000, 64), rand(1, 2000, 3)
    expected = situ3d.knn(points, points[:, :3000], 4).indices
    answers = []

    def handler():
        answers.append(situ3d.knn(few, few, 1).indices.flatten().tolist() == list(range(2000)))

    while len(answers) < 3:
        with alarms(handler):
            assert torch.equal(situ3d.knn(points, points[:, :3000], 4).indices, expected)
    assert all(answers)


def test_ctrl_c_ends_a_program():
    program = """
import os, signal, threading, torch, situ3d
signal.signal(signal.SIGINT, signal.default_int_handler)
points = torch.rand(1, 300_000, 128)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
situ3d.knn(points, points, 4)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert result.returncode == -signal.SIGINT
    assert result.stderr.endswith(b"KeyboardInterrupt\n")
