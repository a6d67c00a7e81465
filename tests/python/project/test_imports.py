"""The modules of the package form layers: none imports itself by way of others."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import situ3d


def import_graph(root):
    """Each module with those that it imports anywhere: in functions and for type checkers too."""
    paths = {}
    for path in root.rglob("*.py"):
        parts = path.relative_to(root.parent).with_suffix("").parts
        paths[".".join(parts).removesuffix(".__init__")] = path
    modules = paths.keys() | {"situ3d._core"}  # The compiled module, which imports none of them.
    graph = {}
    for module, path in paths.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        imported = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{source}.{alias.name}" for alias in node.names]
                imported |= {name if name in modules else source for name in names}
        # Importing a module runs its packages first. The importer's own are running already.
        for name in list(imported):
            while (name := name.rpartition(".")[0]) and not f"{package}.".startswith(f"{name}."):
                imported.add(name)
        graph[module] = (imported & paths.keys()) - {module}
    return graph


def circle(root):
    try:
        graphlib.TopologicalSorter(import_graph(root)).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_there_is_no_import_circle():
    assert circle(Path(situ3d.__file__).parent) == []


@pytest.mark.parametrize(
    "back", ["import top.a", "def f():\n from .. import a", "if TYPE_CHECKING:\n from ..a import A"]
)
def test_a_circle_is_found_wherever_the_import_stands(tmp_path, back):
    (tmp_path / "top/sub").mkdir(parents=True)
    files = {"a": "from .sub.b import B", "sub/b": "", "sub/__init__": back}
    for name, text in files.items():
        (tmp_path / f"top/{name}.py").write_text(text)
    assert set(circle(tmp_path / "top")) == {"top.a", "top.sub"}
