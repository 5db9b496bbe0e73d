"""Results go to standard output, and notes to standard error."""

import json
import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer


def say(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(printable(note), err=True)


def printable(text: str) -> str:
    """Names from a file must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def is_watched() -> bool:
    return sys.stderr.isatty()


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Each is said once, as it comes, and added to the list."""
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
    from torchsvm.io.output import write_table

    if as_json:
        print_json(table.to_dict("records"))
    if output or not as_json:
        write_table(table, output)


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Before the work is done."""
    if output is None:
        return
    if not output.parent.is_dir() or output.is_dir():
        raise ValueError(f"{output} cannot be written: it is a folder, or its folder does not exist.")
    if output.is_file() and any(each and each.exists() and output.samefile(each) for each in inputs):
        raise ValueError(f"{output} is one of the inputs. Write to another file.")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(own) for key, own in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_plain(own) for own in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
