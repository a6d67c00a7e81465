"""Every operator runs on its inputs' GPU and stream, while another GPU is current."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import scenes
from compare import assert_all_near
from operator_table import OPERATORS, evaluate, prepare, registered_calls
from situ3d import _core
from situ3d._runtime import operator

each_operator = pytest.mark.parametrize("name", OPERATORS)


def test_the_table_reaches_every_operator_and_backward_pass():
    reached = {each for name in OPERATORS for each in registered_calls(*prepare(name, "cpu"))}
    assert reached == operator.OPERATORS.keys()
    assert reached == {name for name, each in _core.signatures().items() if each.has_kernel}


@contextlib.contextmanager
def on_side_stream(gpu):
    with torch.cuda.stream(torch.cuda.Stream(gpu)), torch.cuda.device(0):
        yield


def evaluate_late(function, inputs, gpu):
    """The inputs arrive on a side stream after a delay, so work on any other sees zeros."""
    late = [torch.zeros_like(x) for x in inputs]
    torch.cuda.synchronize(gpu)
    with on_side_stream(gpu):
        with torch.cuda.device(gpu):
            torch.cuda._sleep(50_000_000)
        for target, source in zip(late, inputs, strict=True):
            target.copy_(source)
        return [result.cpu() for result in evaluate(function, late)]


@pytest.mark.gpu
@each_operator
def test_results_stay_on_the_gpu_and_match_the_cpu(name, gpu):
    function, inputs = prepare(name, "cpu")
    results = evaluate(function, scenes.to(gpu, *inputs))
    assert {result.device for result in results} == {gpu}
    assert_all_near(results, evaluate(function, inputs))


@pytest.mark.gpu
@each_operator
def test_work_follows_a_side_stream(name, gpu):
    function, inputs = prepare(name, gpu)
    assert_all_near(evaluate_late(function, inputs, gpu), evaluate(function, inputs))


@pytest.mark.gpu
@each_operator
def test_four_threads_each_with_a_stream(name, gpu):
    function, inputs = prepare(name, gpu)
    expected = evaluate(function, inputs)

    def work(_):
        return evaluate_late(function, inputs, gpu), torch.cuda.current_device()

    with ThreadPoolExecutor(4) as pool:
        for results, current in pool.map(work, range(4)):
            assert_all_near(results, expected)
            assert current == 0


@pytest.mark.gpu
@pytest.mark.real_gpu
@each_operator
def test_a_captured_graph_replays_on_new_values(name, gpu):
    function, inputs = prepare(name, gpu)
    evaluate(function, inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.Stream(gpu)), torch.cuda.device(0):
        results = evaluate(function, inputs)
    for target, source in zip(inputs, prepare(name, gpu)[1], strict=True):
        target.copy_(source)
    graph.replay()
    assert_all_near(results, evaluate(function, inputs))
