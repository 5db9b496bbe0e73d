"""What keeps the source easy to follow."""

import ast
from graphlib import TopologicalSorter

import pytest

from tests.support.reference import ROOT


@pytest.mark.parametrize("package", ["torchsvm", "kernels/torchsvm_ops"])
def test_no_modules_import_each_other_in_a_circle(package):
    """Imports inside functions, and those for type checkers only, count too."""
    root = ROOT / package
    paths = [path for path in root.rglob("*.py") if path.name != "__init__.py"]
    modules = {".".join(path.relative_to(root.parent).with_suffix("").parts): path for path in paths}
    imports = {}
    for module, path in modules.items():
        statements = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        named = {
            name for node in statements for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")
        }
        imports[module] = named & modules.keys()
    assert set(TopologicalSorter(imports).static_order()) == modules.keys()
