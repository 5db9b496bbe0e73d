"""Opens text files, plain or compressed."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import IO

from torchsvm.io.limits import Guarded

PathName = str | PathLike[str]


@contextmanager
def reading(path: PathName) -> Iterator[IO[str]]:
    """Open a file as UTF-8 text, without any byte-order mark."""
    with reading_bytes(path) as file:
        yield TextIOWrapper(file, encoding="utf-8-sig")


@contextmanager
def reading_bytes(path: PathName, *, is_kept: bool = True) -> Iterator[IO[bytes]]:
    """Open a file as bytes. An error in reading or decoding it becomes a ValueError that names the file.

    The file's total size is limited, unless `is_kept` is false, which says that the caller will not hold its lines.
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
    """Give a temporary path to write, and rename it to `path` on success, so that no partial file is left.

    A pipe or a device cannot be replaced, so it is written directly.
    """
    path = Path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if path.is_relative_to("/dev") or (path.exists() and not path.is_file()):
        yield path
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: its folder does not exist.")
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        if path.exists():  # A file that was private stays so.
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def writing(path: PathName) -> Iterator[IO[str]]:
    """Open a text file for writing. It is compressed if its name has a suffix such as .gz."""
    from xopen import xopen

    with replacing(path) as draft, xopen(draft, "wt", encoding="utf-8", newline="\n", threads=0) as file:
        yield file


@contextmanager
def writing_or_printing(path: PathName | None) -> Iterator[IO[str]]:
    """Open a text file for writing or, if there is no path, give standard output."""
    if path is None:
        yield sys.stdout
        return
    with writing(path) as file:
        yield file
