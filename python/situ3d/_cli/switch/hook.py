"""The import hook."""

import importlib
import importlib.util
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import family, rules

_COMPAT = "situ3d.compat."


def install() -> None:
    # This file may have been loaded under two names.
    if any(getattr(finder, "is_situ3d_hook", False) for finder in sys.meta_path):
        return
    family.join()
    early = {name for name in (*rules.PACKAGES, "mmcv.ops", "softsplat") if name in sys.modules}
    if early:
        names = ", ".join(sorted(early))
        warnings.warn(f"situ3d does not replace what is already imported: {names}", stacklevel=3)
    sys.meta_path.insert(0, _Finder(early))


class _Finder:
    is_situ3d_hook = True

    def __init__(self, left_alone: set[str]) -> None:
        self.left_alone = left_alone

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        root, last = name.partition(".")[0], name.rpartition(".")[2]
        if root == "situ3d" or root in self.left_alone:
            return None
        if root in rules.PACKAGES or (root == "mmcv" and _is_ours(root)):
            return _alias_within_package(name)
        if replacement := rules.COMPILED.get(name) or rules.COMPILED_IN_PROJECT.get(name):
            return _alias(name, replacement)
        if any(compiled.startswith(f"{name}.") for compiled in rules.COMPILED):
            return self._original(name, path) or _made(name, lambda _: None, is_package=True)
        if last == "softsplat":
            spec = self._original(name, path)
            is_copy = name == last if spec is None else rules.is_softsplat(spec.origin)
            return _alias(name, rules.SOFTSPLAT) if is_copy else None
        if name == "mmcv":
            return self._original(name, path) or _alias(name, rules.MMCV._replace(target=name))
        if name == "mmcv._ext":
            return self._original(name, path) or _made(name, rules.fill_mmcv_extension)
        if rules.may_be_overlaid(name) and (spec := self._original(name, path)):
            if replacement := rules.overlay_for(name, spec.origin):
                spec.loader = _Overlay(spec.loader, replacement)  # type: ignore[assignment]
            return spec
        return None

    def _original(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        for finder in list(sys.meta_path):
            find = None if finder is self else getattr(finder, "find_spec", None)
            if find and (spec := find(name, path, None)):
                return spec  # type: ignore[no-any-return]
        return None


class _Filler:
    def __init__(self, fill: Callable[[ModuleType], None]) -> None:
        self.exec_module = fill

    def create_module(self, spec: ModuleSpec) -> None:
        return None


class _Overlay:
    def __init__(self, loader: Any, replacement: rules.Replacement) -> None:
        self.loader, self.replacement = loader, replacement

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        ours = _drop_in(self.replacement)
        vars(module).update(
            {name: getattr(ours, name) for name in ours.__all__ if name in vars(module)}
        )


def _made(name: str, fill: Callable[[ModuleType], None], is_package: bool = False) -> ModuleSpec:
    return ModuleSpec(name, _Filler(fill), is_package=is_package)  # type: ignore[arg-type]


def _drop_in(replacement: rules.Replacement) -> ModuleType:
    module = importlib.import_module(_COMPAT + replacement.target)
    family.announce(replacement.label)
    return module


def _is_ours(name: str) -> bool:
    return getattr(sys.modules.get(name), "__name__", "").startswith(_COMPAT)


def _alias(name: str, replacement: rules.Replacement) -> ModuleSpec:
    """Both names lead to one module, so that there is one of each class."""

    def fill(_: ModuleType) -> None:
        sys.modules[name] = _drop_in(replacement)
        if name != replacement.target:
            return
        # Importing a submodule anew would put it in place of a function of the same name.
        for known, module in list(sys.modules.items()):
            if known.startswith(f"{_COMPAT}{name}."):
                sys.modules.setdefault(known.removeprefix(_COMPAT), module)

    return _made(name, fill)


def _alias_within_package(name: str) -> ModuleSpec:
    root = name.partition(".")[0]
    if name != root and not (
        _COMPAT + name in sys.modules or importlib.util.find_spec(_COMPAT + name)
    ):
        raise ModuleNotFoundError(f"situ3d's drop-in for {root} has no module `{name}`", name=name)
    return _alias(name, rules.Replacement(rules.MMCV.label if root == "mmcv" else root, name))
