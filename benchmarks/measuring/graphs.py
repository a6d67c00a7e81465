"""CUDA graphs, which replay a call's launches without its Python."""

import gc
from collections.abc import Callable
from typing import Any

import torch

from .workload import Call


def graphed(function: Callable[..., Any], leaves: tuple[torch.Tensor, ...]) -> Any:
    _free_old_graphs()
    replay: Any = torch.cuda.make_graphed_callables(function, leaves)
    replay.function = function  # The graph reads the tensors that it holds, and keeps none alive.
    return replay


def captured(call: Call) -> Call:
    """Each replay overwrites, and returns, the tensors of the captured call."""
    _free_old_graphs()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = call()

    def replay() -> object:
        graph.replay()
        return outputs

    return replay


def _free_old_graphs() -> None:
    """A graphed callable lies in a reference cycle, and collecting it would end a capture."""
    gc.collect()
