"""Results go to standard output, and notes to standard error."""

import io
import json
import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr
from pathlib import Path
from typing import Any

import typer


def use_utf8() -> None:
    """Windows gives redirected output a national code page, which cannot spell most names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def say(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(printable(note), err=True)


def printable(text: str) -> str:
    """Replace control characters, so that a name from a file cannot send commands to the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def is_watched() -> bool:
    """Whether the notes go to a terminal, where progress is worth showing."""
    return sys.stderr.isatty()


def silenced(is_silent: bool) -> AbstractContextManager:
    """Drop the notes, as all but one of several processes should."""
    if is_silent:
        return redirect_stderr(io.StringIO())
    return nullcontext()


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Print each distinct warning as it comes, and add it to the list that this gives."""
    said: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.append(str(message))
            say([f"Warning: {message}"])

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield said


def print_json(value: Any) -> None:
    typer.echo(json.dumps(_plain(value), indent=2, allow_nan=False))


def print_or_write(table: Any, output: Path | None, *, as_json: bool) -> None:
    """Write the table to `output`, or else print it. With `as_json`, what is printed is JSON, in either case."""
    from torchsvm.io.output import write_table

    if as_json:
        print_json(table.to_dict("records"))
    if output or not as_json:
        write_table(table, output)


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse an output that cannot be written, or that would overwrite an input, before any work is done."""
    if output is None:
        return
    if not output.parent.is_dir() or output.is_dir():
        raise ValueError(f"{output} cannot be written: it is a folder, or its folder does not exist.")
    if output.is_file() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is one of the inputs. Write to another file.")


def _plain(value: Any) -> Any:
    """The value in JSON's types: arrays become lists, and NaN and infinity become None."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
