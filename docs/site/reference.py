"""The Python reference: a page for every public name, which Sphinx fills in from its docstring."""

import importlib
import inspect
import pkgutil
import re
from typing import Any

import torchsvm
from torchsvm.evaluation.comparison import Comparison
from torchsvm.evaluation.results import Evaluation
from torchsvm.kernels import Kernel
from torchsvm.kernels.vectors import DistanceKernel, DotProductKernel

_PUBLIC_PACKAGES = ("kernels", "datasets", "nn")
_NOT_EXPORTED = (Evaluation, Comparison, DistanceKernel, DotProductKernel)
_KERNEL_ALGEBRA = "__call__, normalized, on, nystroem"
_CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|([|*])")


def pages() -> dict[str, str]:
    """Each page's reStructuredText, by its file name."""
    files = {}
    index = _heading("Python", "=")
    for title, members in _sections().items():
        index += _heading(title, "-") + ".. list-table::\n   :widths: 30 70\n\n"
        for path, member in members.items():
            files[f"{path}.rst"] = _page(path, member)
            index += f"   * - :doc:`{path}`\n     - {_summary(member)}\n"
        index += "\n.. toctree::\n   :hidden:\n\n" + "".join(f"   {path}\n" for path in members) + "\n"
    return files | {"python.rst": index}


def escape_formulas(app: Any, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    """In a docstring's prose |w| is a norm and * a product, where reStructuredText would read markup."""
    n_prose_lines = len(lines)
    if "Examples" in lines:
        n_prose_lines = lines.index("Examples")
    lines[:n_prose_lines] = _escaped("\n".join(lines[:n_prose_lines])).split("\n")


def skip_foreign_methods(app: Any, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """What a class inherits from scikit-learn or torch is in their manuals. Attributes are in its own docstring."""
    if not inspect.isfunction(member):
        return True
    return skip or not inspect.unwrap(member).__module__.startswith("torchsvm")


def _sections() -> dict[str, dict[str, Any]]:
    """The public classes and functions by their import paths, under the headings of the index."""
    exported = _exports("torchsvm")
    sections = {
        "Classes": {path: member for path, member in exported.items() if inspect.isclass(member)},
        "Functions": {path: member for path, member in exported.items() if not inspect.isclass(member)},
    }
    present = {module.name for module in pkgutil.iter_modules(torchsvm.__path__)}
    for package in _PUBLIC_PACKAGES:
        if package in present:
            sections[f"torchsvm.{package}"] = _exports(f"torchsvm.{package}")
    sections["Results and base classes"] = {f"{kind.__module__}.{kind.__name__}": kind for kind in _NOT_EXPORTED}
    return sections


def _exports(module_name: str) -> dict[str, Any]:
    module = importlib.import_module(module_name)
    members = {f"{module_name}.{name}": getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    return {path: member for path, member in members.items() if not inspect.ismodule(member)}


def _page(path: str, member: Any) -> str:
    title = _heading(path.rpartition(".")[2], "=")
    if not inspect.isclass(member):
        return f"{title}.. autofunction:: {path}\n"
    page = f"{title}.. autoclass:: {path}\n"
    if member is Kernel:
        return f"{page}   :members: {_KERNEL_ALGEBRA}\n"
    if issubclass(member, Kernel):
        return f"{page}\nIt has the methods of every :doc:`torchsvm.kernels.Kernel`.\n"
    return f"{page}   :members:\n   :inherited-members:\n"


def _heading(text: str, underline: str) -> str:
    return f"{text}\n{underline * len(text)}\n\n"


def _summary(member: Any) -> str:
    first_paragraph = inspect.cleandoc(member.__doc__).split("\n\n")[0]
    return _escaped(" ".join(first_paragraph.split()))


def _escaped(prose: str) -> str:
    return _CODE_OR_MARKUP.sub(lambda match: match[1] or f"\\{match[2]}", prose)
