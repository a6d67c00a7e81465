"""Features of points, taken through lists of indices.

Features are [clouds, points, channels], or with `channels_first` [clouds, channels, points], and
results are laid out likewise. An index out of range, such as -1, stands for no point.
"""

import math

import torch
from torch import Tensor

from situ3d._runtime.arguments import floats
from situ3d._runtime.arguments import indices as index_tensor
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if, new_indices


def gather_features(features: Tensor, indices: Tensor, *, channels_first: bool = False) -> Tensor:
    """[clouds, ..., channels] from [clouds, ...] indices. No point gives zeros.

    With [clouds, centres, k] indices this is the grouping of PointNet++.
    """
    indices = index_tensor("indices", indices, "[clouds, ...]", range(2, 64))
    rows = indices.reshape(indices.shape[0], math.prod(indices.shape[1:]), 1)
    values = _sum(features, rows, None, channels_first)
    if indices.ndim == 2:
        return values
    lists = indices.shape[1:]
    shape = (values.shape[1], *lists) if channels_first else (*lists, values.shape[2])
    # Callers return this from their own autograd.Function and edit it, which a view forbids.
    grouped: Tensor = torch.ops.aten._unsafe_view(values, (values.shape[0], *shape))
    return grouped


def interpolate_features(
    features: Tensor, indices: Tensor, weights: Tensor, *, channels_first: bool = False
) -> Tensor:
    """[clouds, rows, channels]: sums over [clouds, rows, k] indices, times as many weights.

    Both the features and the weights get a gradient.
    """
    weights = floats("weights", weights, (3,), "[clouds, rows, k]")
    return _sum(features, _lists(indices), weights, channels_first)


def max_pool_features(features: Tensor, indices: Tensor, *, channels_first: bool = False) -> Tensor:
    """[clouds, rows, channels]: maxima over [clouds, rows, k] indices; zero for a row with none.

    The gradient goes to the first of equal maxima.
    """
    features = _checked(features, channels_first)
    values: Tensor = _max_pool_features(
        features, _lists(indices), *features.shape[1:], channels_first
    )[0]
    return values


def feature_gradient(grad: Tensor, indices: Tensor, weights: Tensor | None, points: int) -> Tensor:
    """That of `interpolate_features` with channels first, for callers with their own autograd."""
    grad = _checked(grad, True)
    if weights is not None:
        weights = floats("weights", weights, (3,), "[clouds, rows, k]")
    result: Tensor = _sum_features_backward(
        grad, None, _lists(indices), weights, grad.shape[1], points, True, True
    )[0]
    return result


def _sum(features: Tensor, lists: Tensor, weights: Tensor | None, channels_first: bool) -> Tensor:
    features = _checked(features, channels_first)
    sums: Tensor = _sum_features(features, lists, weights, *features.shape[1:], channels_first)[0]
    return sums


def _checked(features: Tensor, channels_first: bool) -> Tensor:
    shape = "[clouds, channels, points]" if channels_first else "[clouds, points, channels]"
    return floats("features", features, (3,), shape)


def _lists(indices: Tensor) -> Tensor:
    return index_tensor("indices", indices, "[clouds, rows, k]", (3,))


def _result_shape(features: Tensor, indices: Tensor, channels_first: bool) -> tuple[int, int, int]:
    clouds, first, second = features.shape
    return (
        (clouds, first, indices.shape[1]) if channels_first else (clouds, indices.shape[1], second)
    )


@Kernel
def _sum_features(
    run: Run,
    features: Tensor,
    indices: Tensor,
    weights: Tensor | None,
    first_extent: int,
    second_extent: int,
    channels_first: bool,
) -> Outputs:
    sums = features.new_empty(_result_shape(features, indices, channels_first))
    run(features, indices, weights, sums, int(channels_first))
    return (sums,)


# Only the weights' gradient needs the features, which are large and often edited in place.
@_sum_features.gradient(keep_inputs=lambda wanted: (wanted[2], True, True))
def _(back: Backward, *arguments: object) -> Outputs:
    grads = _sum_features_backward(back.grads[0], *arguments, back.wanted[0])
    return grads[0], None, grads[1]


@Kernel
def _sum_features_backward(
    run: Run,
    grad_sums: Tensor,
    features: Tensor | None,
    indices: Tensor,
    weights: Tensor | None,
    first_extent: int,
    second_extent: int,
    channels_first: bool,
    for_features: bool,
) -> Outputs:
    shape = grad_sums.shape[0], first_extent, second_extent
    grad_features = grad_sums.new_empty(shape) if for_features else None
    grad_weights = empty_like_if(features is not None, weights)
    run(features, indices, weights, grad_sums, grad_features, grad_weights, int(channels_first))
    return grad_features, grad_weights


@Kernel
def _max_pool_features(
    run: Run,
    features: Tensor,
    indices: Tensor,
    first_extent: int,
    second_extent: int,
    channels_first: bool,
) -> Outputs:
    shape = _result_shape(features, indices, channels_first)
    maxima, sources = features.new_empty(shape), new_indices(features, *shape)
    run(features, indices, maxima, sources, int(channels_first))
    return maxima, sources


@_max_pool_features.gradient(keep_inputs=False, keep_outputs=[1])
def _(back: Backward, features: None, indices: None, *shape_and_layout: object) -> Outputs:
    return *_max_pool_features_backward(back.grads[0], *back.kept, *shape_and_layout), None


@Kernel
def _max_pool_features_backward(
    run: Run,
    grad_maxima: Tensor,
    sources: Tensor,
    first_extent: int,
    second_extent: int,
    channels_first: bool,
) -> Outputs:
    grad_features = grad_maxima.new_empty(grad_maxima.shape[0], first_extent, second_extent)
    run(sources, grad_maxima, grad_features, int(channels_first))
    return (grad_features,)
