"""Opens text files, however they are encoded and packed, and writes files that appear whole or not at all."""

import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, BytesIO, TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import IO

from torchsvm.features.names import listed
from torchsvm.io.kinds import refuse_known_kinds
from torchsvm.io.packing import File, files_behind

PathName = str | PathLike[str]
_BLOCK_BYTES = 1 << 16


def text_blocks(file: File) -> Iterator[bytes]:
    """A text file in UTF-8, without any byte-order mark. In blocks, decoding makes no copy of the whole."""
    from bs4 import UnicodeDammit

    if head := file.head():
        refuse_known_kinds(file, head)
    # A byte-order mark comes before these. Statistical detectors misread tables, which have too few words.
    encodings = ["utf-8", "windows-1252"]
    with file.stream(is_kept=True) as stream:
        buffered = BufferedReader(stream)
        while block := bytearray(buffered.read(_BLOCK_BYTES)):
            while not block[-2:].isascii() and (more := buffered.read(2)):  # So that no character is cut in two.
                block += more
            text = UnicodeDammit(bytes(block), user_encodings=encodings)
            if text.contains_replacement_characters and text.markup:
                break
            encodings = [text.original_encoding or "utf-8", "windows-1252"]
            yield (text.unicode_markup or "").encode()
    if block:
        raise ValueError(f"{file} is in none of UTF-8, UTF-16 and Windows' Western code page. Save it as UTF-8.")


def read_text(file: File) -> bytes:
    """All of a text file, in UTF-8."""
    return b"".join(text_blocks(file))


@contextmanager
def only_file(path: PathName) -> Iterator[File]:
    """The file at a path, or the one file of an archive."""
    if Path(path).is_dir():
        raise ValueError(f"{path} cannot be read: it is a folder.")
    with ExitStack() as stack:
        files = files_behind(Path(path), stack)
        if len(files) > 1:
            names = listed(file.path.name for file in files)
            raise ValueError(f"{path} holds several files: {names}. Unpack it, and name one.")
        yield files[0]


@contextmanager
def reading(path: PathName) -> Iterator[IO[str]]:
    """Open a text file. An error in reading it becomes a ValueError that names it."""
    with only_file(path) as file:
        yield TextIOWrapper(BytesIO(read_text(file)), encoding="utf-8")


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """Give a temporary path to write and close, and rename it to `path` on success, so that no partial file is left.

    A pipe or a device cannot be replaced, so it is written directly.
    """
    path = Path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if path.is_relative_to("/dev") or (path.exists() and not path.is_file()):
        yield path
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise ValueError(f"{path} cannot be written: its folder does not exist.")
    # Not in a temporary folder: on Windows a file keeps the private permissions that it inherited from one.
    draft = target.with_name(f".partial-{secrets.token_hex(8)}{target.suffix}")
    try:
        with _blaming(path):
            is_new = not target.exists()
            draft.touch(0o666 if is_new else 0o600, exist_ok=False)
            mode = stat.S_IMODE((draft if is_new else target).stat().st_mode)  # A file that was private stays so.
        yield draft
        with _blaming(path):
            draft.replace(target)
            if stat.S_IMODE(target.stat().st_mode) != mode:  # Some shared drives refuse any change of mode.
                target.chmod(mode)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Make an OSError name the file that was asked for, and not its draft."""
    try:
        yield
    except OSError as error:
        reason = error.strerror
        if isinstance(error, PermissionError) and sys.platform == "win32":
            reason = f"{reason}. It may be read-only, or open in another program"
        raise OSError(error.errno, reason, str(path)) from error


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
