"""The command reference: a page for every command, from the same texts as its `--help`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import typer

from torchsvm.cli import app


def pages() -> dict[str, str]:
    """Each page's Markdown, by its file name."""
    program = typer.main.get_command(app)
    files = {}
    rows = []
    for context in _commands(typer.Context(program, info_name="torchsvm")):
        name = context.command_path.replace(" ", "-") + ".md"
        files[name] = _page(context)
        summary = inspect.cleandoc(context.command.help).split("\n\n")[0]
        rows.append(f"| [`{context.command_path}`]({name}) | {_cell(summary)} |")
    introduction = "Every command prints the text of its page with `--help`. `torchsvm --version` prints the version."
    table = ["| Command | What it does |", "|---|---|", *rows]
    toctree = ["```{toctree}", ":hidden:", *files, "```"]
    return files | {"commands.md": "\n".join(["# Commands", "", introduction, "", *table, "", *toctree, ""])}


def _commands(context: typer.Context) -> Iterator[typer.Context]:
    """The commands of a group, and of the groups within it."""
    for name, command in context.command.commands.items():
        inner = typer.Context(command, parent=context, info_name=name)
        if isinstance(command, typer.core.TyperGroup):
            yield from _commands(inner)
        else:
            yield inner


def _page(context: typer.Context) -> str:
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    description = re.sub(r"^Example: (.*)", r"```sh\n\1\n```", inspect.cleandoc(command.help), flags=re.MULTILINE)
    lines = [f"# {context.command_path}", "", "```text", usage, "```", "", description]
    panels = defaultdict(list)
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            flags, meaning = record
            flags = flags.replace("|", r"\|")
            panels[_panel(parameter)].append(f"| `{flags}` | {_cell(meaning)} |")
    for title, rows in panels.items():
        lines += ["", f"## {title}", "", "| Name | Meaning |", "|---|---|", *rows]
    return "\n".join(lines) + "\n"


def _panel(parameter: Any) -> str:
    return parameter.rich_help_panel or f"{parameter.param_type_name.title()}s"


def _cell(text: str) -> str:
    """Plain text as one cell of a table. An option's name is set as code, which keeps its two hyphens apart."""
    escaped = re.sub(r"([|*<])", r"\\\1", " ".join(text.split()))
    return re.sub(r"`[^`]*`|(--[a-z][\w-]*)", lambda match: f"`{match[0].strip('`')}`", escaped)
