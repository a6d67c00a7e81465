"""Features of points, taken through lists of indices.

Features are [clouds, points, channels], or with `channels_first` [clouds, channels, points], and
results are laid out likewise. An index out of range, such as -1, stands for no point.
"""

from torch import Tensor

from situ3d._runtime.arguments import check_tensor
from situ3d._runtime.operator import Operator

_gather_features = Operator("gather_features")
_sum_features = Operator("sum_features")
_max_pool_features = Operator("max_pool_features")


def gather_features(features: Tensor, indices: Tensor, *, channels_first: bool = False) -> Tensor:
    """[clouds, ..., channels] from [clouds, ...] indices. No point gives zeros.

    With [clouds, centres, k] indices this is the grouping of PointNet++.
    """
    return _gather_features(features, indices, channels_first)[0]


def interpolate_features(
    features: Tensor, indices: Tensor, weights: Tensor, *, channels_first: bool = False
) -> Tensor:
    """[clouds, rows, channels]: sums over [clouds, rows, k] indices, times as many weights.

    Both the features and the weights get a gradient.
    """
    if weights is None:
        raise TypeError("`weights` must be a tensor, got None")
    return _sum_features(features, indices, weights, channels_first)[0]


def max_pool_features(features: Tensor, indices: Tensor, *, channels_first: bool = False) -> Tensor:
    """[clouds, rows, channels]: maxima over [clouds, rows, k] indices; zero for a row with none.

    The gradient goes to the first of equal maxima.
    """
    return _max_pool_features(features, indices, channels_first)[0]


def feature_gradient(grad: Tensor, indices: Tensor, weights: Tensor | None, points: int) -> Tensor:
    """That of `interpolate_features` with channels first, for callers with their own autograd."""
    check_tensor("grad_sums", grad, (3,), "[clouds, channels, rows]")
    shape = *grad.shape[:2], points
    return _sum_features.backward(None, indices, weights, grad, True, False, True, shape)[0]
