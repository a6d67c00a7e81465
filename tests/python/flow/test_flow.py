from functools import partial

import pytest
import torch
from torch.utils import checkpoint

import situ3d
from compare import as_list, assert_all_near, assert_matches, assert_near, gradients
from flow import reference

MODES = ["sum", "average", "linear", "softmax"]
LARGEST = torch.finfo(torch.float32).max
each_mode = pytest.mark.parametrize("mode", MODES)
each_format = pytest.mark.parametrize(
    "memory_format", [torch.contiguous_format, torch.channels_last], ids=["planar", "interleaved"]
)


def scene(mode, channels=3, size=(19, 45), reach=4):
    """No flow lands near a pixel's centre, where float32 and float64 would part."""
    flow = torch.randint(-reach, reach, (2, 2, *size)) + 0.1 + 0.8 * torch.rand(2, 2, *size)
    inputs = [torch.randn(2, channels, *size), flow]
    return [*inputs, 0.1 + 2 * torch.rand(2, 1, *size)] if mode in MODES[2:] else inputs


def converging(size, scale):
    """Shrinks the image towards a point between pixels."""
    y, x = torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="ij")
    return torch.stack([5.3 + x // scale - x, 7.6 + y // scale - y]).expand(2, -1, -1, -1)


def assert_splats(inputs, device, memory_format=torch.contiguous_format, **options):
    def splat(image, *rest):
        image = image.contiguous(memory_format=memory_format)
        warped, weights = situ3d.splat(image, *rest, **options, return_weights=True)
        assert warped.is_contiguous(memory_format=memory_format)
        return warped, weights

    assert_matches(splat, partial(reference.splat, **options), inputs, device)


@each_mode
@each_format
@pytest.mark.parametrize("channels", [1, 3, 4, 7, 20, 37])
def test_splat_matches_the_reference(device, mode, memory_format, channels):
    assert_splats(scene(mode, channels), device, memory_format, mode=mode)


@each_mode
@pytest.mark.parametrize("guard", [{"epsilon": 0.3}, {"min_divisor": 0.7}, {"epsilon": 5.0}])
def test_guarded_divisors(device, mode, guard):
    assert_splats(scene(mode), device, mode=mode, **guard)


@each_mode
def test_on_a_centre_the_slope_is_towards_the_next_pixel(device, mode):
    image, flow, *metric = scene(mode)
    assert_splats([image, flow.round(), *metric], device, mode=mode, epsilon=0.1)


@each_format
@pytest.mark.parametrize("scale", [3, 8, 12, 1000])
@pytest.mark.parametrize("channels", [3, 20])
@pytest.mark.parametrize("exact", [False, True])
def test_converging_flow(device, memory_format, scale, channels, exact, request):
    if exact:
        request.getfixturevalue("deterministic")
    image, _, metric = scene("softmax", channels, (70, 90))
    assert_splats(
        [image, converging((70, 90), scale), metric], device, memory_format, mode="softmax"
    )


def test_pixels_that_land_anywhere(device):
    image, _, metric = scene("softmax", 21, (900, 37))
    targets = torch.stack([torch.randint(side, (2, 900, 37)) for side in (37, 900)], 1)
    assert_splats([image, converging((900, 37), 1000) + targets, metric], device, mode="softmax")


def assert_matches_on_a_disorderly_flow(function, expected, mode, wanted, gpu, dtype=torch.float32):
    """Only large images are read through slabs, so the reference runs on the GPU too."""
    with gpu:
        inputs = scene(mode, 21, (701, 870), reach=60)
        inputs[0] = inputs[0].to(dtype)
        inputs[1][..., :30, :40] = converging((30, 40), 1000)
        ours = [x.clone().requires_grad_(index in wanted) for index, x in enumerate(inputs)]
        theirs = [x.double().requires_grad_(index in wanted) for index, x in enumerate(inputs)]
        sides = [(as_list(function(*ours)), ours), (as_list(expected(*theirs)), theirs)]
        weights = [torch.randn(x.shape).to(dtype) for x in sides[0][0]]
    actual, right = (
        [*outputs, *gradients(outputs, [leaves[index] for index in wanted], weights)]
        for outputs, leaves in sides
    )
    for a, b in zip(actual, right, strict=True):
        tolerance = max(torch.finfo(a.dtype).eps, 1e-4)
        scale = float(b.detach().abs().sum() / b.count_nonzero())
        torch.testing.assert_close(a.double(), b, rtol=tolerance, atol=tolerance * scale)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("mode", "wanted"),
    [("sum", (0, 1)), ("average", (0,)), ("linear", (2,)), ("softmax", (0, 1, 2))],
)
def test_splatting_along_a_large_disorderly_flow(gpu, mode, wanted):
    options = {"mode": mode, "epsilon": 0.3}
    splat = partial(situ3d.splat, **options, return_weights=True)
    assert_matches_on_a_disorderly_flow(
        splat, partial(reference.splat, **options), mode, wanted, gpu
    )


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_warping_along_a_large_disorderly_flow(gpu, dtype):
    assert_matches_on_a_disorderly_flow(situ3d.warp, reference.warp, "sum", (0, 1), gpu, dtype)


def test_a_million_pixels_on_one_spot_are_all_counted(device):
    flow = converging((1000, 1000), 1000)[:1].round().to(device)
    warped = situ3d.splat(torch.full((1, 1, 1000, 1000), 0.1, device=device), flow, mode="sum")
    assert warped.count_nonzero() == 1
    assert warped[0, 0, 8, 5].item() == pytest.approx(1e5, rel=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (1, 700), (700, 1), (130, 600)])
def test_odd_sizes(device, size):
    assert_splats(scene("softmax", 4, size, reach=1), device, mode="softmax")


@pytest.mark.parametrize("wanted", range(3))
@pytest.mark.parametrize("used", range(2))
def test_one_gradient_from_one_output(device, wanted, used):
    inputs = scene("linear")
    weight = torch.randn(2, 1, 19, 45)

    def gradient(splat, inputs):
        inputs[wanted].requires_grad_()
        output = splat(*inputs, mode="linear")[used]
        return gradients([output], [inputs[wanted]], [weight]) if output.requires_grad else None

    expected = gradient(reference.splat, [x.double() for x in inputs])
    actual = gradient(partial(situ3d.splat, return_weights=True), [x.to(device) for x in inputs])
    assert_all_near(actual, expected or [torch.zeros_like(inputs[wanted])])


@each_format
@pytest.mark.parametrize("channels", [1, 3, 8, 37])
def test_warp_matches_the_reference(device, memory_format, channels):
    def warp(image, flow):
        return situ3d.warp(image.contiguous(memory_format=memory_format), flow)

    assert_matches(warp, reference.warp, scene("sum", channels), device)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf, 3e9, -LARGEST])
def test_wild_flow_takes_no_part(device, value):
    image, flow, metric = scene("softmax")
    flow[torch.rand(flow.shape) < 0.1] = value
    assert_splats([image, flow, metric], device, mode="softmax")
    assert_matches(situ3d.warp, reference.warp, [image, flow], device)


def test_a_bad_pixel_spoils_only_what_it_has_a_share_in(device):
    image, flow = torch.ones(1, 1, 5, 5, device=device), torch.zeros(1, 2, 5, 5, device=device)
    image[0, 0, 1, 1], image[0, 0, 3, 3] = torch.nan, torch.inf
    for warped in (situ3d.splat(image, flow), situ3d.warp(image, flow)):
        torch.testing.assert_close(warped, image, equal_nan=True)


@pytest.mark.parametrize("shift", [-1e4, -200, 200, 1e4])
def test_softmax_ignores_a_shift_of_the_metric(device, shift):
    image, flow, metric = scene("softmax")
    assert_matches(
        lambda image, flow, metric: situ3d.splat(image, flow, metric + shift),
        lambda *inputs: reference.splat(*inputs, mode="softmax")[0],
        [image, flow, (metric * 64).round() / 16],
        device,
    )


@each_mode
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("guard", [{}, {"epsilon": 1e-7}, {"min_divisor": 1e-7}])
def test_finite_inputs_give_finite_results(device, mode, dtype, guard):
    def extreme(like, largest):
        values = torch.tensor([0, 1e-44, 1e-30, 1, 90, largest / 2, largest])
        return values[torch.randint(7, like.shape)] * torch.randn(like.shape).sign()

    image, flow, *metric = scene(mode)
    flow = torch.where(torch.rand(flow.shape) < 0.3, extreme(flow, LARGEST), flow).to(device)
    metric = [extreme(each, LARGEST).to(device).requires_grad_() for each in metric]
    huge = extreme(image, torch.finfo(dtype).max).to(device, dtype)
    results = situ3d.splat(huge, flow, *metric, mode=mode, **guard, return_weights=True)
    assert all(result.isfinite().all() for result in results)

    inputs = [image.to(device).requires_grad_(), flow.requires_grad_(), *metric]
    warped = situ3d.splat(*inputs, mode=mode, **guard)
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(warped.sum(), inputs))


def test_warping_the_largest_number_keeps_it_finite(device):
    image = torch.full((1, 1, 64, 64), LARGEST, device=device)
    assert situ3d.warp(image, torch.rand(1, 2, 64, 64, device=device)).isfinite().all()


def test_the_weights_under_extreme_metrics(device):
    image, flow, metric = scene("softmax")
    assert_matches(
        lambda *inputs: situ3d.splat(*inputs, return_weights=True)[1].log1p(),
        lambda *inputs: reference.splat(*inputs, mode="softmax")[1].log1p(),
        [image, flow.frac().abs(), metric + 60],
        device,
    )
    warped, weights = situ3d.splat(
        *(x.to(device) for x in (image, flow, metric - 200)), return_weights=True
    )
    assert torch.equal(weights == 0, warped[:, :1] == 0)


def test_a_mean_of_the_largest_numbers_is_still_their_mean(device):
    _, flow, metric = scene("linear")
    image = torch.full((2, 1, 19, 45), 3e38)
    warped = situ3d.splat(*(x.to(device) for x in (image, flow, metric * 1e38)), mode="linear")
    assert_near(warped, reference.splat(image.double(), flow.double(), mode="average")[0], 1e-5)


@each_format
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("channels", [3, 24])
@pytest.mark.parametrize("function", [situ3d.splat, situ3d.warp])
def test_half_precision_images_keep_their_dtype(device, memory_format, dtype, channels, function):
    image, flow = scene("sum", channels)
    weight = torch.randn(image.shape).to(dtype)

    def evaluate(image):
        inputs = [image.requires_grad_(), flow.to(device).requires_grad_()]
        warped = function(*inputs)
        return [warped, *gradients([warped], inputs, [weight])]

    image = image.to(device, dtype, memory_format=memory_format)
    expected, actual = evaluate(image.float()), evaluate(image)
    assert [x.dtype for x in actual] == [dtype, dtype, torch.float32]
    assert_all_near(actual[:2], expected[:2], torch.finfo(dtype).eps)
    assert_near(actual[2], expected[2], 1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_half_precision_number_is_read_and_rounded_as_torch_does(device, dtype):
    numbers = torch.arange(-(2**15), 2**15).short().view(dtype).view(1, 1, 1, -1).to(device)
    for step in (0, 0.25, 0.5):
        flow = torch.zeros(1, 2, 1, 2**16, device=device)
        flow[:, 0] = step
        expected = situ3d.warp(numbers.float(), flow).to(dtype)
        torch.testing.assert_close(
            situ3d.warp(numbers, flow), expected, rtol=0, atol=0, equal_nan=True
        )


def test_a_half_precision_gradient_overflows_for_the_loss_scaler(device):
    image = torch.ones(2, 1, 20, 20, dtype=torch.float16, device=device, requires_grad=True)
    warped = situ3d.warp(image, converging((20, 20), 100).to(device))
    warped.backward(torch.full_like(warped, 6e4))
    assert image.grad.isinf().any()


@each_format
@pytest.mark.parametrize("route", ["eager", "compiled", "checkpointed"])
def test_the_result_may_be_edited_in_place(device, memory_format, route):
    def edited(image, *rest):
        return situ3d.splat(image.contiguous(memory_format=memory_format), *rest).mul_(3).relu_()

    def expected(*inputs):
        return (3 * reference.splat(*inputs, mode="softmax")[0]).relu()

    if route == "compiled":
        edited = torch.compile(edited, fullgraph=True, backend="aot_eager")
    elif route == "checkpointed":
        edited = partial(checkpoint.checkpoint, edited, use_reentrant=False)
        # PyTorch 2.4 has only the plain kind.
        if selective := getattr(checkpoint, "create_selective_checkpoint_contexts", None):
            edited = partial(edited, context_fn=partial(selective, []))
    assert_matches(edited, expected, scene("softmax"), device)


@pytest.mark.parametrize("shape", [(0, 3, 4, 5), (2, 0, 4, 5), (2, 3, 0, 5), (2, 3, 4, 0)])
def test_empty_images(device, shape):
    image = torch.ones(shape, device=device, requires_grad=True)
    flow = torch.zeros(shape[0], 2, *shape[2:], device=device, requires_grad=True)
    warped, weights = situ3d.splat(image, flow, return_weights=True)
    assert warped.shape == situ3d.warp(image, flow).shape == shape
    assert weights.eq(1).all()
    (warped.sum() + situ3d.warp(image, flow).sum()).backward()
    assert image.grad.shape == shape
    assert flow.grad.eq(0).all()


def test_colors(device):
    vectors = [(0, 0), (4, 0), (2, -0.0), (0, 4), (-4, 0), (0, -4), (torch.nan, 0), (0, 1e10)]
    flow = torch.tensor(vectors, device=device).T[:, None]
    expected = [(1, 1, 1), (1, 0, 0), (1, 0.5, 0.5), (1, 0.9, 0), (0, 9 / 11, 1), (4.5 / 13, 0, 1)]
    expected = torch.tensor([*expected, (0, 0, 0), (0, 0, 0)]).T[:, None]
    assert_near(situ3d.flow_colors(flow), expected, 1e-5)
    assert_near(
        situ3d.flow_colors(torch.stack([flow, flow * 9])), expected.expand(2, -1, -1, -1), 1e-5
    )
    assert situ3d.flow_colors(flow, 2)[:, 0, 1:3].T.tolist() == [[0.75, 0, 0], [1, 0, 0]]
    assert situ3d.flow_colors(torch.zeros_like(flow)).eq(1).all()
