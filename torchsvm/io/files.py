"""Opens text files, plain or compressed."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedReader, TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import IO

from torchsvm.io.limits import Guarded

PathName = str | PathLike[str]


@contextmanager
def reading(path: PathName) -> Iterator[IO[str]]:
    with reading_bytes(path) as file:
        yield TextIOWrapper(file, encoding="utf-8-sig")


@contextmanager
def reading_bytes(path: PathName, *, is_kept: bool = True) -> Iterator[IO[bytes]]:
    """Whatever goes wrong within, in reading or in decoding, becomes an error that names the file.

    Unless the caller says that it does not keep the lines, they are held to the limits of size.
    """
    from xopen import xopen

    try:
        with xopen(path, "rb", threads=0) as file:
            source = Guarded(file, str(path), Path(path).stat().st_size, is_kept=is_kept)
            yield BufferedReader(source, 1 << 20)  # A matrix's lines outgrow the usual buffer.
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as that, plain or gzipped.") from error
    except (EOFError, OSError, RuntimeError) as error:
        raise ValueError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """Where to write `path`, which then appears whole or not at all. A pipe or a device is written as it is."""
    path = Path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if path.is_relative_to("/dev") or (path.exists() and not path.is_file()):
        yield path
        return
    if not (path := path.resolve()).parent.is_dir():
        raise ValueError(f"{path} cannot be written: its folder does not exist.")
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        yield (draft := Path(folder) / path.name)
        if path.exists():  # A file that was private stays so.
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def writing(path: PathName) -> Iterator[IO[str]]:
    """It is compressed if the name says so."""
    from xopen import xopen

    with replacing(path) as draft, xopen(draft, "wt", encoding="utf-8", newline="\n", threads=0) as file:
        yield file


@contextmanager
def writing_or_printing(path: PathName | None) -> Iterator[IO[str]]:
    with nullcontext(sys.stdout) if path is None else writing(path) as file:
        yield file
