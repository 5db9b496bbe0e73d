"""How large a file may be. A small compressed one can hold any amount."""

from io import RawIOBase
from typing import IO, Any

import numpy as np

from torchsvm.runtime import CPU, free_bytes, require_memory

LONGEST_LINE = 1 << 28  # Bytes. The longest human chromosome fits.
MOST_COLUMNS = 5_000_000
MOST_FILES = 200_000  # In a folder or an archive.
_SHARE_OF_FREE_MEMORY = 1 / 3  # The rest is for what the contents are turned into.
_OVERHEAD_PER_LINE = 64  # The bytes that Python needs to hold a line, besides its text.
_ALWAYS_READ = 1 << 24  # Up to this many bytes, the free memory is not checked.


def require_room(name: object, size: float) -> None:
    """Refuse a file that announces contents of more bytes than are free, before any are read."""
    require_memory(size, CPU, f"Reading {name}", "Split it, or use a machine with more memory.")


def check_columns(name: object, n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise ValueError(f"{name} has over {MOST_COLUMNS:,} columns, which is the limit.")


def check_files(name: object, n_files: int) -> None:
    if n_files > MOST_FILES:
        raise ValueError(f"{name} holds over {MOST_FILES:,} files, which is the limit. Name a part of it.")


class Guarded(RawIOBase):
    """Passes on a file's bytes, and raises as soon as a line is too long or, if `is_kept`, the whole is too large."""

    def __init__(self, file: IO[bytes], name: str, size_on_disk: int, *, is_kept: bool, has_lines: bool) -> None:
        self._file = file
        self._name = name
        self._is_kept = is_kept
        self._has_lines = has_lines
        self._bytes_held = 0
        self._line_length = 0  # Of the line that the last chunk ended in.
        self._room: float | None = None
        self._require(size_on_disk)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.next_chunk(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def next_chunk(self, most: int = 1 << 20) -> bytes:
        """Up to `most` bytes, or none at the end of the file."""
        try:
            chunk = self._file.read(min(most, 1 << 20))
        except Exception as error:  # Each kind of compression has errors of its own.
            raise OSError(error) from error
        self._bytes_held += len(chunk)
        if self._has_lines:
            self._count_lines(chunk)
        self._require(self._bytes_held)
        return chunk

    def _count_lines(self, chunk: bytes) -> None:
        last_break = chunk.rfind(b"\n")
        if last_break < 0:
            self._line_length += len(chunk)
        else:
            self._line_length = len(chunk) - last_break
        if self._line_length > LONGEST_LINE:
            raise ValueError(f"{self._name} has a line of over {LONGEST_LINE >> 20} MB, which is the limit.")
        n_lines = np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))  # Unlike `count`, it frees the GIL.
        self._bytes_held += _OVERHEAD_PER_LINE * int(n_lines)

    def _require(self, size: int) -> None:
        """Raise if this many bytes would not fit. The free memory is measured once, since reading uses it up."""
        if self._is_kept and size > _ALWAYS_READ:
            self._room = self._room or _SHARE_OF_FREE_MEMORY * free_bytes(CPU)
            if size > self._room:
                raise MemoryError(
                    f"Unpacked, {self._name} takes over {self._room / 2**30:.1f} GB, a third of the free memory. "
                    "Split it, or convert a matrix to a plain h5ad file."
                )
