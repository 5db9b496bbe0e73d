"""Long arrays in files, which are read a span at a time. A memory map would count all that it has read as memory."""

import os
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.runtime import spans

_CHUNKS_AT_ONCE = 16
_SHORT_SPAN = 1 << 14  # Copying this many values costs less than h5py takes to set up a direct read.


class TemporaryArray:
    """Its file has no name, so the system removes it however the process ends."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = np.dtype(dtype)
        self._file = tempfile.TemporaryFile(dir=_folder_on_disk())  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def read_into(self, out: NDArray, first: int) -> None:
        with self._lock:
            self._file.seek(first * self.dtype.itemsize)
            self._file.readinto(out.data)

    def write(self, values: NDArray, first: int) -> None:
        try:
            with self._lock:
                self._file.seek(first * self.dtype.itemsize)
                self._file.write(np.ascontiguousarray(values, self.dtype).data)
                self._file.flush()
        except OSError as error:
            raise OSError(
                f"The counts could not be unpacked in {_folder_on_disk()}: {error.strerror}. Set TMPDIR to a folder "
                "with more room."
            ) from error


class StoredArray:
    """An HDF5 dataset, read in `dtype`. Each chunk of a compressed one is unpacked once, to a temporary file."""

    def __init__(self, dataset: Any, dtype: Any) -> None:
        self.dtype = np.dtype(dtype)
        self._dataset = dataset
        self._unpacked: TemporaryArray | None = None
        if dataset.compression:
            self._unpacked = TemporaryArray(dtype)
            self._chunk_length = dataset.chunks[0]
            self._is_unpacked = np.zeros(len(dataset) // self._chunk_length + 1, bool)

    def read_into(self, out: NDArray, first: int) -> None:
        if not len(out):
            return
        if self._unpacked is None:
            self._read_stored(out, first)
            return
        chunks = np.arange(first // self._chunk_length, (first + len(out) - 1) // self._chunk_length + 1)
        packed = chunks[~self._is_unpacked[chunks]]
        for batch in spans(len(packed), _CHUNKS_AT_ONCE):
            run = slice(int(packed[batch][0]), int(packed[batch][-1]) + 1)
            start = run.start * self._chunk_length
            values = np.empty(min(run.stop * self._chunk_length, len(self._dataset)) - start, self.dtype)
            self._read_stored(values, start)
            self._unpacked.write(values, start)
            self._is_unpacked[run] = True
        self._unpacked.read_into(out, first)

    def _read_stored(self, out: NDArray, first: int) -> None:
        """HDF5 converts the type as it reads. An index that is too large for it becomes the largest one."""
        span = slice(first, first + len(out))
        try:
            if len(out) < _SHORT_SPAN and self._dataset.dtype == out.dtype:
                out[:] = self._dataset[span]
            else:
                self._dataset.read_direct(out, span)
        except OSError as error:
            raise ValueError(f"{self._dataset.file.filename} is damaged: {error}") from error


def read_span(array: Any, first: int, stop: int) -> NDArray:
    values = np.empty(stop - first, array.dtype)
    array.read_into(values, first)
    return values


def _folder_on_disk() -> str:
    """On many systems /tmp is held in memory, and /var/tmp never is."""
    if "TMPDIR" not in os.environ and Path("/var/tmp").is_dir() and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return tempfile.gettempdir()
