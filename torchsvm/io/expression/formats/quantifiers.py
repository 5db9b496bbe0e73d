"""One sample a file, as salmon, kallisto, RSEM, GDC, STAR, featureCounts and HTSeq write them.

The first file is read as any table is. The others nearly always list the same ids in the same order, so Arrow reads two
columns of each, on several threads, straight into the result. A file for which that fails is read as the first was.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from io import BufferedReader
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import pyarrow
from numpy.typing import NDArray
from pyarrow import csv

from torchsvm.features.names import listed
from torchsvm.io.expression import tools
from torchsvm.io.expression.headings import TOTAL, is_descriptive, plain
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.naming import names_of_alignments, names_of_files, without_aligners_suffix
from torchsvm.io.expression.sample_files import SampleFile, find_samples, sample_file
from torchsvm.io.expression.source import Source
from torchsvm.io.expression.transcripts import with_short_names
from torchsvm.io.layout import Layout, lines_of
from torchsvm.io.limits import require_room
from torchsvm.io.numbers import holds_numbers, read_columns, read_text_columns
from torchsvm.io.packing import HEAD_BYTES

_STRANDED = 0.8  # A library is stranded if over this share of the reads lie on one strand.
_MOST_THREADS = 8  # Each holds a whole file.
_HEADINGS_OF_VALUES = {"count", "counts", "reads", "rawcount", "readcount", "tpm", "fpkm", "rpkm", "cpm", "expression"}


def recognises(source: Source) -> bool:
    """A single file of featureCounts', or one whose two columns are headed by a sample's name, is an ordinary table."""
    if len(source.files) > 1:
        return True
    layout = source.layout
    tool, _ = tools.identify(layout) or (None, None)
    if tool is tools.TWO_COLUMNS:
        has_summary = any(tools.is_summary(layout.cells(line)[0]) for line in layout.body[-6:])
        return has_summary or tools.lacks_header(layout) or plain(layout.header[1]) in _HEADINGS_OF_VALUES
    return tool not in (None, tools.FEATURE_COUNTS)


def read(source: Source) -> Matrix:
    if len(source.files) == 1:
        samples = [sample_file(source.file, source.layout)]
        notes: list[str] = []
    else:
        samples, notes = find_samples(source)
    reader = _Reader(source, samples[0])
    choice = _choice_of_column(source, samples, reader, notes)
    columns = [_value_columns(sample, choice) for sample in samples]

    if reader.dropped:
        notes.append(f"Dropped {listed(reader.dropped)}: they count reads that belong to no gene.")
    matrix = Matrix(samples[0].tool.name, None, reader.rows, _names(samples, columns), "columns", notes)
    adder = None
    if source.options.transcripts is not None:
        matrix.rows, adder = source.options.transcripts.summing(matrix.rows.index, notes)
        matrix.is_summed = True
    elif samples[0].tool in (tools.SALMON, tools.KALLISTO, tools.RSEM_TRANSCRIPTS):
        notes.append("If these are transcripts, a table of their genes sums them (--transcripts).")

    require_room(source.name, 8 * len(matrix.columns) * len(matrix.rows))
    values = np.empty((len(matrix.columns), len(matrix.rows)))
    places = [slice(*ends) for ends in pairwise(accumulate(map(len, columns), initial=0))]

    def fill(sample: SampleFile, value_columns: list[int], place: slice) -> None:
        found = reader.values(sample, value_columns)
        if adder is not None:
            found = adder @ found
        values[place] = found.T

    with ThreadPoolExecutor(min(pyarrow.cpu_count(), _MOST_THREADS)) as pool:
        list(pool.map(fill, samples, columns, places))
    matrix.values = values.T
    return matrix


class _Reader:
    """Reads the values of any sample, in the order of the first one's ids."""

    def __init__(self, source: Source, first: SampleFile) -> None:
        self._source = source
        self._first = first.file
        layout = self._layout(first)
        described = [j for j, name in enumerate(layout.header) if plain(name) in first.tool.annotations]
        text = read_text_columns(layout, [_column(first, first.tool.ids), *described])
        self._most_bytes = 4 * sum(map(len, layout.body)) + HEAD_BYTES  # Of a file that a thread may hold.
        self._one_at_a_time = threading.Lock()
        all_ids = text[:, 0]
        self._first_id = all_ids[0]
        self._arrow_ids = pyarrow.chunked_array([pyarrow.array(all_ids, pyarrow.string()).cast(pyarrow.binary())])
        self._is_gene = _are_genes(all_ids)
        self.dropped = list(all_ids[~self._is_gene])

        ids, *columns = text[self._is_gene].T
        self._ids = pd.Index(ids, dtype=object)
        annotations = {layout.header[j]: cells for j, cells in zip(described, columns, strict=True)}
        self.rows = with_short_names(named(ids, **annotations))

    def values(self, sample: SampleFile, columns: list[int]) -> NDArray[np.float64]:
        """(genes, columns)"""
        values = self._read_with_arrow(sample, columns)
        if values is not None:
            return values[self._is_gene]
        id_column = _column(sample, sample.tool.ids)
        with self._one_at_a_time:  # Each may take a third of the memory.
            found, values = read_columns(self._layout(sample), id_column, columns, self._source.options.decimal)
        is_gene = _are_genes(found)
        ids = pd.Index(found[is_gene], dtype=object)
        values = values[is_gene]
        if ids.equals(self._ids):
            return values
        unshared = ids.symmetric_difference(self._ids, sort=False)
        if len(unshared) or not (ids.is_unique and self._ids.is_unique):
            raise ValueError(
                f"{sample.file} and {self._first} do not list the same genes: they have {len(ids):,} and "
                f"{len(self._ids):,} rows, and differ in {listed(unshared, 3) or 'their repeated ids'}. Both must be "
                "whole, and counted against one annotation."
            )
        return values[ids.get_indexer(self._ids)]

    def _layout(self, sample: SampleFile) -> Layout:
        if len(self._source.files) == 1:
            layout = self._source.layout
        else:
            layout = Layout.of(sample.file, lines_of(sample.file))
        _, layout = tools.identify(layout) or (None, layout)
        if layout.header != sample.start.header:
            raise ValueError(f"{sample.file} starts as {sample.tool.name}, but does not go on so.")
        return layout

    def _read_with_arrow(self, sample: SampleFile, columns: list[int]) -> NDArray[np.float64] | None:
        """The values, if the file is plain text and has the first one's ids in order."""
        id_column = _column(sample, sample.tool.ids)
        if sample.start.row(sample.start.body[0])[id_column] != self._first_id:
            return None
        with sample.file.stream(is_kept=False, has_lines=False) as stream:
            content = BufferedReader(stream).read(self._most_bytes)
        if len(content) == self._most_bytes:
            return None
        first_id = self._first_id.encode()
        start = 0
        if not content.startswith(first_id):
            start = content.find(b"\n" + first_id, 0, HEAD_BYTES) + 1
        names = [str(j) for j in range(len(sample.start.header))]
        id_name = names[id_column]
        types = {id_name: pyarrow.binary()} | {names[j]: pyarrow.float64() for j in columns}
        decimal = self._source.options.decimal or "."
        try:
            table = csv.read_csv(
                pyarrow.py_buffer(content)[start:],
                csv.ReadOptions(column_names=names, use_threads=False),
                csv.ParseOptions(delimiter=sample.start.separator),
                csv.ConvertOptions(column_types=types, include_columns=list(types), decimal_point=decimal),
            )
        except pyarrow.ArrowInvalid:
            return None
        if not table[id_name].equals(self._arrow_ids):
            return None
        return np.column_stack([table[names[j]].to_numpy() for j in columns])


def _are_genes(ids: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Not the counts of unassigned reads, nor what a spreadsheet's user added: a total, or a row with no id."""
    return np.array([name != "" and not (tools.is_summary(name) or TOTAL.fullmatch(name)) for name in ids], bool)


def _choice_of_column(source: Source, samples: list[SampleFile], reader: _Reader, notes: list[str]) -> str:
    """Which of a tool's `values` to read: "counts", "tpm", "forward" or "reverse"."""
    tool = samples[0].tool
    strand = source.options.strand
    if tool is tools.STRINGTIE:
        if source.options.quantity == "counts":
            raise ValueError(f"{source.name} ({tool.name}) holds TPM, and no counts. Leave out --quantity.")
        return "tpm"
    if source.options.quantity == "tpm":
        if "tpm" not in tool.values:
            raise ValueError(f"{source.name} ({tool.name}) holds counts, and no TPM. Leave out --quantity.")
        return "tpm"
    if "forward" in tool.values:
        if strand is None and tool is tools.STAR:
            strand = _likely_strand(samples, reader)
            notes.append(f"Took the {strand} counts, which fit the reads (--strand).")
        else:  # GDC treats every library as unstranded.
            notes.append(f"Took the {strand or 'unstranded'} counts.")
        if strand in ("forward", "reverse"):
            return strand
    elif "tpm" in tool.values and tool is not tools.TWO_COLUMNS:
        notes.append("Took the estimated counts, and not the TPM (--quantity).")
    return "counts"


def _likely_strand(samples: list[SampleFile], reader: _Reader) -> str:
    """The strand that most of STAR's reads lie on, unless that would lose nearly all of some sample's."""
    totals = np.array([np.nansum(reader.values(sample, [2, 3]), 0) for sample in samples])  # (samples, 2)
    best = int(totals.sum(0).argmax())
    on_strand = totals[:, best]
    is_stranded = on_strand.sum() > _STRANDED * totals.sum()
    if is_stranded and np.all(on_strand >= (1 - _STRANDED) * totals.sum(1)):
        return ("forward", "reverse")[best]
    return "unstranded"


def _column(sample: SampleFile, heading: str) -> int:
    return list(map(plain, sample.start.header)).index(heading)


def _value_columns(sample: SampleFile, choice: str) -> list[int]:
    """One column or, for featureCounts, one for each alignment."""
    if sample.tool is not tools.FEATURE_COUNTS:
        return [_column(sample, sample.tool.values[choice])]
    header = sample.start.header
    row = sample.start.row(sample.start.body[0])
    columns = []
    for j, heading in enumerate(header):
        is_alignment = without_aligners_suffix(heading) != heading
        if is_alignment or (heading and not is_descriptive(heading) and holds_numbers([row[j]])):
            columns.append(j)
    if not columns:
        raise ValueError(f"{sample.file} has no column of counts.")
    return columns


def _names(samples: list[SampleFile], columns: list[list[int]]) -> pd.DataFrame:
    """Samples go by their files. featureCounts' go by their alignments, if those tell them apart."""
    files = [sample.file for sample, of_file in zip(samples, columns, strict=True) for _ in of_file]
    names = names_of_files([file.path for file in files])
    if samples[0].tool is tools.FEATURE_COUNTS:
        paths = [sample.start.header[j] for sample, of_file in zip(samples, columns, strict=True) for j in of_file]
        if len(set(paths)) == len(paths):
            names = names_of_alignments(paths)
    return named(names, file=list(map(str, files)))
