"""How large a text file may be. A small compressed one can hold any amount."""

from io import RawIOBase
from typing import IO, Any

from torchsvm.runtime import CPU, free_bytes

LONGEST_LINE = 1 << 28  # Bytes. The longest human chromosome fits.
MOST_COLUMNS = 5_000_000
_SHARE_OF_FREE_MEMORY = 1 / 3  # The rest is for what the text is turned into.
_OVERHEAD_PER_LINE = 64  # The bytes that Python needs to hold a line, besides its text.
_ALWAYS_READ = 1 << 24  # Up to this many bytes, the free memory is not checked.


class Guarded(RawIOBase):
    """Passes on a file's bytes, and raises as soon as a line is too long or, if `is_kept`, the whole is too large."""

    def __init__(self, file: IO[bytes], name: str, size_on_disk: int, *, is_kept: bool) -> None:
        self._file = file
        self._name = name
        self._is_kept = is_kept
        self._bytes_held = 0
        self._line_length = 0  # Of the line that the last chunk ended in.
        self._room: float | None = None
        self._require(size_on_disk)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._file.read(min(len(buffer), 1 << 20))
        except Exception as error:  # Each kind of compression has errors of its own.
            raise OSError(error) from error
        buffer[: len(chunk)] = chunk
        last_break = chunk.rfind(b"\n")
        if last_break < 0:
            self._line_length += len(chunk)
        else:
            self._line_length = len(chunk) - last_break
        if self._line_length > LONGEST_LINE:
            raise ValueError(f"{self._name} has a line of over {LONGEST_LINE >> 20} MB, which is the limit.")
        self._bytes_held += len(chunk) + _OVERHEAD_PER_LINE * chunk.count(b"\n")
        self._require(self._bytes_held)
        return len(chunk)

    def _require(self, size: int) -> None:
        """Raise if this many bytes would not fit. The free memory is measured once, since reading uses it up."""
        if self._is_kept and size > _ALWAYS_READ:
            self._room = self._room or _SHARE_OF_FREE_MEMORY * free_bytes(CPU)
            if size > self._room:
                raise MemoryError(
                    f"The text of {self._name} takes over {self._room / 2**30:.1f} GB, a third of the free memory. "
                    "Split it, or convert a matrix to h5ad."
                )
