"""What `read` was given: the files, and the options for reading them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torchsvm.io.expression import hdf5
from torchsvm.io.expression.transcripts import Transcripts
from torchsvm.io.layout import Layout, lines_of
from torchsvm.io.packing import File


@dataclass(frozen=True)
class Options:
    """As `read` documents them."""

    annotations: Sequence[str]
    genes: Sequence[str]
    decimal: str | None
    sheet: str | None
    layer: str | None
    strand: str | None
    quantity: str | None
    transcripts: Transcripts | None
    backed: bool


@dataclass
class Source:
    """One file or several. Each view of a single file is worked out once, when a format first asks for it."""

    name: str
    files: list[File]
    options: Options
    named_files: Collection[File]  # Those that were asked for by name, and not found in a folder or an archive.

    @property
    def file(self) -> File:
        return self.files[0]

    @cached_property
    def head(self) -> bytes:
        return self.file.head()

    @cached_property
    def lines(self) -> list[bytes]:
        return lines_of(self.file, self.options.sheet)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.file, self.lines)

    @cached_property
    def hdf5_names(self) -> set[str]:
        """What an HDF5 file holds at its top level. It is empty for any other file."""
        if not self.head.startswith(hdf5.START):
            return set()
        with hdf5.opened(self.file, self.seekable) as root:
            return set(root)

    @cached_property
    def seekable(self) -> Any:
        return self.file.seekable()
