"""Sphinx's settings for `make docs`. The source folder is the repository, so links work as they do on a Git host."""

import re
import shutil
import sys
from pathlib import Path

from sphinx.application import Sphinx

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

import torchsvm  # noqa: E402
from docs.site import commands, reference  # noqa: E402

project = "torchsvm"
release = torchsvm.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "bench/results/*.md", "torchsvm/datasets/CREDITS.md"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
smartquotes = False  # Readers copy values such as "auto" from the text.

default_role = "literal"  # The docstrings put code between single backticks.
autodoc_typehints = "none"  # They give the types, too.
autodoc_preserve_defaults = True
napoleon_google_docstring = False
napoleon_use_param = False
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"torchsvm {release}"
html_copy_source = False
html_show_copyright = False


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", _write_reference)
    app.connect("source-read", _add_navigation)
    app.connect("autodoc-process-docstring", reference.escape_formulas, priority=0)
    app.connect("autodoc-skip-member", reference.skip_foreign_methods)
    app.connect("build-finished", _copy_front_page)


def _write_reference(app: Sphinx) -> None:
    folder = ROOT / "docs/reference"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in (reference.pages() | commands.pages()).items():
        (folder / name).write_text(text, encoding="utf-8")


def _add_navigation(app: Sphinx, name: str, source: list[str]) -> None:
    """The sidebar follows the README's tables of pages. A page that they leave out fails the build."""
    if name.startswith(("bench/", "torchsvm/")):  # Other pages link to these, and the sidebar does not.
        source[0] = f"---\norphan: true\n---\n{source[0]}"
    if name != root_doc:
        return
    manual = source[0].partition("\n## Manual\n")[2]
    for section in manual.split("\n### ")[1:]:
        caption = section.splitlines()[0]
        pages = re.findall(r"^\| \[.*?\]\((.*?)\.md\)", section, re.MULTILINE)
        source[0] += _toctree(caption, pages)
    source[0] += _toctree("Reference", ["docs/reference/python", "docs/reference/commands"])


def _toctree(caption: str, pages: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def _copy_front_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")
