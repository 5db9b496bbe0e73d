"""Finds the files behind a path, which may be a folder or an archive, and unpacks those that are compressed."""

import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from io import BufferedReader, BytesIO
from pathlib import Path, PurePath
from typing import IO, Any

from torchsvm.io.limits import Guarded, check_files

HEAD_BYTES = 1 << 16  # What a format is recognised by.
_ZIP = b"PK\3\4"
_PARTS_OF_A_WORKBOOK = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_HIDDEN = re.compile(r"\.|__MACOSX$|~\$")
_PAPERWORK = re.compile(r"(?i)(read_?me|manifest|licen[cs]e|md5(sums?)?|filelist|thumbs|desktop)(\.(txt|md|db|ini))?")


@dataclass(frozen=True, eq=False)
class File:
    """A file on disk or in an archive. What is read from it has been decompressed, whatever its name says."""

    path: PurePath  # As messages show it. In an archive, it goes on from the archive's own path.
    size: int  # Before it is decompressed.
    open_packed: Callable[[], IO[bytes]]

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def stream(self, *, is_kept: bool, has_lines: bool = True) -> Iterator[Guarded]:
        """Open it. Its total size is limited if `is_kept`, which says that the caller will hold all that it reads."""
        from xopen import xopen

        with _naming_errors(self), self.open_packed() as packed:
            # Having no name, this makes xopen go by content. Browsers unpack a .gz file, and leave its name.
            nameless = BufferedReader(Guarded(packed, str(self), 0, is_kept=False, has_lines=False))
            with xopen(nameless, "rb", threads=0) as unpacked:
                yield Guarded(unpacked, str(self), self.size, is_kept=is_kept, has_lines=has_lines)

    def head(self) -> bytes:
        with self.stream(is_kept=False) as stream:
            return stream.next_chunk(HEAD_BYTES)

    def content(self, *, has_lines: bool = True) -> bytes:
        whole = BytesIO()
        with self.stream(is_kept=True, has_lines=has_lines) as stream:
            whole.writelines(iter(stream.next_chunk, b""))
        return whole.getvalue()

    def seekable(self) -> Any:
        """For a library that jumps about in a binary file: its path if it is plain on disk, or else its content."""
        if isinstance(self.path, Path) and self.path.is_file():
            head = self.head()
            with self.open_packed() as packed:
                if packed.read(len(head)) == head:
                    return self.path
        return BytesIO(self.content(has_lines=False))


def files_behind(path: Path, stack: ExitStack) -> list[File]:
    """The file itself, or the files of a folder or an archive. Those can be read until `stack` is closed."""
    if path.is_dir():
        files = files_in(path)
    else:
        file = on_disk(path)
        head = file.head()
        if head.startswith(_ZIP):
            files = _zipped(file, stack)
        elif head[257:262] == b"ustar":
            files = _tarred(file, stack)
        else:
            return [file]
    files = [file for file in files if not _PAPERWORK.fullmatch(file.path.name)] or files
    if not files:
        raise ValueError(f"{path} holds no files.")
    return sorted(files, key=lambda file: file.path)


def on_disk(path: Path) -> File:
    with _naming_errors(path):
        if path.is_file():
            return File(path, path.stat().st_size, partial(_open, path))
        # A pipe gives its bytes only once.
        content = File(path, 0, partial(_open, path)).content()
        return File(path, len(content), partial(BytesIO, content))


def files_in(folder: Path) -> list[File]:
    """Every file under a folder that is not hidden. Links are followed, since workflow managers publish by them."""
    files = []
    n_entries = 0
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        here = Path(parent)
        n_entries += len(folders) + len(names)
        check_files(folder, n_entries)
        folders[:] = [name for name in folders if not (_HIDDEN.match(name) or _leads_back(here / name))]
        for name in names:
            if not _HIDDEN.match(name):
                files.append(_listed(here / name))
    return files


def files_beside(path: Path) -> list[File]:
    return [_listed(entry) for entry in sorted(path.parent.iterdir()) if not _HIDDEN.match(entry.name)]


def _listed(path: Path) -> File:
    """A folder's file. A broken link is an error only when it is read."""
    if path.is_file():
        return on_disk(path)
    if path.exists():  # It is taken as empty, since a pipe would block whoever opened it.
        return File(path, 0, BytesIO)
    return File(path, 0, partial(_open, path))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.resolve() in [parent.resolve() for parent in folder.parents]


def _raise(error: OSError) -> None:
    raise ValueError(f"{error.filename} cannot be read: {error.strerror}.") from error


def _zipped(file: File, stack: ExitStack) -> list[File]:
    """A zip archive's members, which are unpacked only as they are read. A workbook stays one file."""
    with _naming_errors(file):
        archive = stack.enter_context(zipfile.ZipFile(file.seekable()))
    if _PARTS_OF_A_WORKBOOK & set(archive.namelist()):
        return [file]
    if "[Content_Types].xml" in archive.namelist():
        raise ValueError(f"{file} seems to be a Word or PowerPoint document. Save its table in a spreadsheet.")
    check_files(file, len(archive.filelist))
    members = [member for member in archive.filelist if _is_shown(member.filename) and not member.is_dir()]
    return [
        File(_inside(file, member.filename), member.file_size, partial(archive.open, member.filename))
        for member in members
    ]


def _tarred(file: File, stack: ExitStack) -> list[File]:
    """A tar archive's members. It can be read only from start to end, so they are copied to temporary files.

    The copies are numbered, so that no name in the archive decides where anything is written.
    """
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="torchsvm-")))
    room = shutil.disk_usage(folder).free // 2
    files = []
    with file.stream(is_kept=False, has_lines=False) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for number, member in enumerate(archive, 1):
            check_files(file, number)
            room -= max(member.size, 0)
            if room < 0:
                raise ValueError(f"{file} unpacks to over half of the space in {folder.parent}. Unpack it elsewhere.")
            if not _is_shown(member.name) or member.isdir():
                continue
            path = _inside(file, member.name)
            if not member.isfile():
                raise ValueError(f"{path} is a link or a device, and no file. Unpack the archive, and name its folder.")
            copy = folder / str(number)
            with archive.extractfile(member) as content, copy.open("wb") as target:  # type: ignore[union-attr]
                shutil.copyfileobj(content, target)
            files.append(File(path, member.size, partial(_open, copy)))
    return files


def _inside(archive: File, member: str) -> PurePath:
    return PurePath(archive.path, member.lstrip("/"))


def _is_shown(member: str) -> bool:
    parts = PurePath(member).parts
    return bool(parts) and not any(_HIDDEN.match(part) and part != ".." for part in parts)


@contextmanager
def _naming_errors(name: object) -> Iterator[None]:
    """Turn an error in opening or unpacking into a ValueError that names the file."""
    try:
        yield
    except (EOFError, OSError, RuntimeError, UnicodeError, zipfile.BadZipFile, tarfile.TarError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ValueError(f"{name} cannot be read: {reason!s:.200}.") from error
