from collections.abc import Sequence

import torch
from torch import Tensor

from situ3d._runtime.arguments import choice

from ... import _pointnet
from ..._error_types import ArgumentError
from ..._errors import check_lists, naming, renaming
from ..._rules import INTEGER, expecting, layouts, list_of
from ._functions import ball_query, furthest_point_sample, grouping_operation, knn

# For each sampling that a mode does, whether features count towards the distance.
_MODES = {"D-FPS": (False,), "F-FPS": (True,), "FS": (True, False)}


class PointsSampler(torch.nn.Module):
    @naming
    def __init__(
        self,
        num_point: Sequence[int],
        fps_mod_list: Sequence[str] = ("D-FPS",),
        fps_sample_range_list: Sequence[int] = (-1,),
    ) -> None:
        super().__init__()
        check_lists(
            num_point=num_point,
            fps_mod_list=fps_mod_list,
            fps_sample_range_list=fps_sample_range_list,
        )
        if not len(num_point) == len(fps_mod_list) == len(fps_sample_range_list):
            raise ArgumentError(
                "`num_point`, `fps_mod_list` and `fps_sample_range_list` must be equally long, "
                f"got {len(num_point)}, {len(fps_mod_list)} and {len(fps_sample_range_list)}"
            )
        for mode in fps_mod_list:
            choice("fps_mod_list", mode, _MODES)
        self.num_point = num_point
        self.fps_mod_list = fps_mod_list
        self.fps_sample_range_list = fps_sample_range_list
        self.fp16_enabled = False

    @renaming(num_points="num_point")
    @expecting(
        layouts(points_xyz="B, N, *", features="B, *, N"), fps_sample_range_list=list_of(INTEGER)
    )
    def forward(self, points_xyz: Tensor, features: Tensor | None) -> Tensor:
        _pointnet.check_clouds("points_xyz", points_xyz, features)
        samples, start = [], 0
        for count, mode, end in zip(
            self.num_point, self.fps_mod_list, self.fps_sample_range_list, strict=True
        ):
            part = slice(start, None if end == -1 else end)
            for with_features in _MODES[mode]:
                points = points_xyz[:, part]
                if with_features:
                    if features is None:
                        raise ArgumentError(f"`features` must be given for {mode}")
                    if features.is_complex():
                        raise ArgumentError(
                            f"`features` must hold real numbers, got {features.dtype}"
                        )
                    points = torch.cat([points, features[:, :, part].mT], 2)
                samples.append(furthest_point_sample(points, count) + start)
            # A range after one that ran to the end starts over.
            start = max(end, 0)
        return torch.cat(samples, 1)


class GroupAll(_pointnet.GroupAll):
    pass


class QueryAndGroup(torch.nn.Module):
    @naming
    def __init__(
        self,
        max_radius: float | None,
        sample_num: int,
        min_radius: float = 0.0,
        use_xyz: bool = True,
        return_grouped_xyz: bool = False,
        normalize_xyz: bool = False,
        uniform_sample: bool = False,
        return_unique_cnt: bool = False,
        return_grouped_idx: bool = False,
    ) -> None:
        super().__init__()
        if return_unique_cnt and not uniform_sample:
            raise ArgumentError("`return_unique_cnt` needs `uniform_sample`")
        if normalize_xyz and max_radius is None:
            raise ArgumentError("`normalize_xyz` needs a `max_radius`, got None")
        self.max_radius = max_radius
        self.sample_num = sample_num
        self.min_radius = min_radius
        self.use_xyz = use_xyz
        self.return_grouped_xyz = return_grouped_xyz
        self.normalize_xyz = normalize_xyz
        self.uniform_sample = uniform_sample
        self.return_unique_cnt = return_unique_cnt
        self.return_grouped_idx = return_grouped_idx

    @renaming(xyz="points_xyz", k="sample_num")
    def forward(
        self, points_xyz: Tensor, center_xyz: Tensor, features: Tensor | None = None
    ) -> Tensor | tuple[Tensor, ...]:
        _pointnet.check_clouds("points_xyz", points_xyz, features)
        if self.max_radius is None:
            indices = knn(self.sample_num, points_xyz, center_xyz).mT.contiguous()
        else:
            radii = self.min_radius, self.max_radius
            indices = ball_query(*radii, self.sample_num, points_xyz, center_xyz)
        counts = None
        if self.uniform_sample:
            indices, counts = _resampled(indices)

        grouped_xyz = grouping_operation(points_xyz.mT, indices)
        offsets = grouped_xyz - center_xyz.mT[..., None]
        if self.normalize_xyz and self.max_radius is not None:
            offsets = offsets / self.max_radius
        grouped = None if features is None else grouping_operation(features, indices)
        result = _pointnet.with_coordinates(offsets, grouped, self.use_xyz)
        extras = [
            extra
            for extra, wanted in (
                (grouped_xyz, self.return_grouped_xyz),
                (counts, self.return_unique_cnt),
                (indices, self.return_grouped_idx),
            )
            if wanted and extra is not None
        ]
        return (result, *extras) if extras else result


def _resampled(indices: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's distinct indices in order, then random ones of them; and how many there are."""
    ordered = indices.sort().values
    repeats = ordered.diff(prepend=ordered[..., :1] - 1) == 0
    distinct = ordered.masked_fill(repeats, 2**31 - 1).sort().values
    counts = (~repeats).sum(-1, keepdim=True)
    slots = torch.arange(indices.shape[-1], device=indices.device)
    drawn = torch.randint(2**31, indices.shape, device=indices.device) % counts
    return distinct.gather(-1, torch.where(slots < counts, slots, drawn)), counts[..., 0].float()
