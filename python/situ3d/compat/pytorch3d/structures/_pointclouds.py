"""Batches of point clouds."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from situ3d._runtime.constants import on_device

from ..._error_types import ArgumentError
from ..._errors import naming
from ..._rules import DEVICE, INTEGER, expecting, list_of
from .._batches.layouts import owners, starts
from .._batches.ragged import Batch, Index, Ragged, check_one_device, shallow_copy

_PARTS = "_points", "_normals", "_features"


class Pointclouds:
    """N clouds, from a list of [P, 3] or a padded tensor [N, P, 3].

    `normals` and `features` have a row for each point, in either layout. Padding is 0.
    """

    @naming
    def __init__(
        self, points: Batch, normals: Batch | None = None, features: Batch | None = None
    ) -> None:
        self._points = Ragged.checked("points", points, "P", 3)
        self._normals = self._per_point("normals", normals, 3)
        self._features = self._per_point("features", features, "C")

    @property
    def device(self) -> torch.device:
        return self._points.device

    @property
    def valid(self) -> Tensor:
        """bool [N]: the clouds that have a point."""
        return self.num_points_per_cloud() > 0

    @property
    def equisized(self) -> bool:
        return len(set(self._points.counts())) == 1

    def isempty(self) -> bool:
        return not any(self._points.counts())

    def __len__(self) -> int:
        return self._points.size

    def points_list(self) -> list[Tensor]:
        return self._points.items()

    def points_packed(self) -> Tensor:
        return self._points.packed()

    def points_padded(self) -> Tensor:
        return self._points.padded()

    def normals_list(self) -> list[Tensor] | None:
        return None if self._normals is None else self._normals.items()

    def normals_packed(self) -> Tensor | None:
        return None if self._normals is None else self._normals.packed()

    def normals_padded(self) -> Tensor | None:
        return None if self._normals is None else self._normals.padded()

    def features_list(self) -> list[Tensor] | None:
        return None if self._features is None else self._features.items()

    def features_packed(self) -> Tensor | None:
        return None if self._features is None else self._features.packed()

    def features_padded(self) -> Tensor | None:
        return None if self._features is None else self._features.padded()

    def num_points_per_cloud(self) -> Tensor:
        return on_device(self._points.counts(), self.device, torch.int64)

    def packed_to_cloud_idx(self) -> Tensor:
        return owners(self.num_points_per_cloud(), sum(self._points.counts()))

    def cloud_to_packed_first_idx(self) -> Tensor:
        return starts(self.num_points_per_cloud())

    def padded_to_packed_idx(self) -> Tensor:
        """[sum P]: where each packed point is in `points_padded().flatten(0, 1)`."""
        return self._points.padded_places()

    def get_cloud(self, index: int) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The points, normals and features of one cloud."""
        if not isinstance(index, int) or not 0 <= index < len(self):
            raise ArgumentError(f"`index` must be an integer in [0, {len(self)}), got {index!r}")
        normals, features = (
            x[index] if x else None for x in (self.normals_list(), self.features_list())
        )
        return self.points_list()[index], normals, features

    def __getitem__(self, index: Index) -> "Pointclouds":
        return self._rebuilt(lambda part: part.select(index))

    @naming
    @expecting(split_sizes=list_of(INTEGER))
    def split(self, split_sizes: list[int]) -> list["Pointclouds"]:
        bounds = [0, *itertools.accumulate(split_sizes)]
        return [self[bounds[i] : bounds[i + 1]] for i in range(len(split_sizes))]

    def extend(self, N: int) -> "Pointclouds":
        """Each cloud N times in a row."""
        return self._rebuilt(lambda part: part.extend(N))

    def clone(self) -> "Pointclouds":
        return self._rebuilt(Ragged.clone)

    def detach(self) -> "Pointclouds":
        return self._rebuilt(lambda part: part.map(Tensor.detach))

    @naming
    @expecting(device=DEVICE)
    def to(self, device: torch.device | str | int, copy: bool = False) -> "Pointclouds":
        """These clouds, if they are there already and no copy is asked for; otherwise new ones."""
        target = torch.empty(0, device=torch.device(device)).device  # With the index of a GPU.
        if target != self.device:
            return self._rebuilt(lambda part: part.map(lambda rows: on_device(rows, target)))
        return self.clone() if copy else self

    def cpu(self) -> "Pointclouds":
        return self.to("cpu")

    def cuda(self) -> "Pointclouds":
        return self.to("cuda")

    __copy__ = shallow_copy

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {name: part.state() for name in _PARTS if (part := vars(self)[name])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state | {name: Ragged(*state[name]) for name in _PARTS if state[name]})

    def _per_point(self, name: str, given: Any, width: int | str) -> Ragged | None:
        counts = self._points.counts()
        if isinstance(given, (list, tuple)) and len(given) == len(counts):
            # PyTorch3D takes None for a cloud without points.
            if all(item is None for item in given) and not any(counts):
                return None
            like = next((item for item in given if isinstance(item, Tensor)), torch.zeros(0))
            given = [like.new_zeros(0) if item is None else item for item in given]
        if given is None:
            return None
        rows = Ragged.checked(name, given, "P", width)
        check_one_device({"points": self.device, name: rows.device})
        if (rows.size, rows.width) == (len(self), self._points.width):
            rows = rows.cut(counts)
        if rows.counts() != counts:
            raise ArgumentError(f"`{name}` must have {counts} rows, got {rows.counts()}")
        return rows

    def _rebuilt(self, change: Callable[[Ragged], Ragged]) -> "Pointclouds":
        result = shallow_copy(self)
        vars(result).update({name: change(part) for name in _PARTS if (part := vars(self)[name])})
        return result
