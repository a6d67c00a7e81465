import pytest
import torch

from compare import assert_matches, assert_near
from flow import reference
from situ3d.compat import softsplat

NATIVE = {"avg": "average", "linear": "linear", "soft": "softmax"}
GUARDS = {"": "epsilon", "-addeps": "epsilon", "-zeroeps": None, "-clipeps": "min_divisor"}


def scene(mode="soft"):
    """The weights lie on both sides of 1e-7, apart from one that sets each image's scale."""
    flow = torch.randint(-3, 3, (2, 2, 9, 14)) + 0.1 + 0.8 * torch.rand(2, 2, 9, 14)
    weights = 1e-8 + 4e-7 * torch.rand(2, 1, 9, 14)
    weights[..., 0, 0], flow[..., 0, 0] = 1, -50
    return [0.1 + torch.rand(2, 3, 9, 14), flow, weights.log() if mode == "soft" else weights]


@pytest.mark.parametrize("mode", ["linear", "soft"])
@pytest.mark.parametrize("suffix", GUARDS)
def test_suffixes(device, mode, suffix):
    guard = {GUARDS[suffix]: 1e-7} if GUARDS[suffix] else {}

    def expected(*inputs):
        return reference.splat(*inputs, mode=NATIVE[mode], **guard)[0]

    def divided_later(*inputs):
        return torch.div(*softsplat.softsplat(*inputs, mode + suffix, return_norm=True))

    assert_matches(lambda *x: softsplat.softsplat(*x, mode + suffix), expected, scene(mode), device)
    assert_matches(divided_later, expected, scene(mode), device)


@pytest.mark.parametrize("suffix", ["-addeps", "-zeroeps", "-clipeps"])
def test_avg_with_a_suffix_divides_by_the_last_channel(suffix):
    image, flow, _ = scene()
    sums = reference.splat_sum(image.double(), flow.double())
    actual = softsplat.softsplat(tenIn=image, tenFlow=flow, tenMetric=None, strMode="avg" + suffix)
    assert_near(actual, (sums[:, :2] / sums[:, 2:]).nan_to_num(), 1e-3)


@pytest.mark.parametrize("name", ["summation", "average", "linear", "softmax"])
def test_the_older_interface(name):
    image, flow, metric = scene()
    used = [metric.double()] if name in ("linear", "softmax") else []
    mode = "sum" if name == "summation" else name
    expected = reference.splat(image.double(), flow.double(), *used, mode=mode)[0]
    function, module = softsplat.FunctionSoftsplat, softsplat.ModuleSoftsplat(name)
    for actual in (
        function(tenInput=image, tenFlow=flow, tenMetric=metric, strType=name),
        function(tensorInput=image, tensorFlow=flow, tensorMetric=metric, strType=name),
        module(image, flow, metric),
        module(tenInput=image, tenFlow=flow, tenMetric=metric),
    ):
        assert_near(actual, expected, 1e-5)


def test_results_are_contiguous_float32():
    image, flow, _ = scene()
    flow = flow.long()
    image = (255 * image).to(torch.uint8, memory_format=torch.channels_last)
    actual = softsplat.softsplat_func.apply(image, flow)
    assert actual.dtype == torch.float32
    assert actual.is_contiguous()
    assert_near(actual, reference.splat_sum(image.double().contiguous(), flow.double()), 1e-5)
