"""CUDA graphs, which replay a call's launches without its Python."""

import torch

from .workload import Call


def captured(call: Call) -> Call:
    """Each replay overwrites, and returns, the tensors of the captured call."""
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
