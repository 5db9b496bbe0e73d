"""Picks the samples' files out of a folder, among the logs and the other results that quantifiers leave there."""

import re
from collections import defaultdict
from pathlib import PurePath
from typing import NamedTuple

from torchsvm.features.names import listed
from torchsvm.io.expression.source import Source
from torchsvm.io.expression.tools import RSEM_GENES, RSEM_TRANSCRIPTS, TWO_COLUMNS, Tool, identify
from torchsvm.io.layout import Layout, first_lines
from torchsvm.io.packing import File

_COMPRESSION = re.compile(r"\.(gz|bz2|xz|zst)$")
_BY_PRODUCTS = re.compile(
    r"(?i).*\.(json|log|summary|jcounts|parcel|[bs]am|bai|cram|h5|f(ast)?q|html|pdf|png)|.*SJ\.out\.tab|annotations\.txt"
)


class SampleFile(NamedTuple):
    file: File
    tool: Tool
    start: Layout  # Of the first lines, with only the first row of the body.


def find_samples(source: Source) -> tuple[list[SampleFile], list[str]]:
    """The files of one tool, and a note on any others that could have been read."""
    by_tool = defaultdict(list)
    others = {}
    for file in source.files:
        if _BY_PRODUCTS.fullmatch(_plain_name(file)) and file not in source.named_files:
            continue
        try:
            sample = sample_file(file, Layout.of(file, first_lines(file)))
        except ValueError as error:
            others[file] = str(error)
        else:
            by_tool[sample.tool].append(sample)
    if not by_tool:
        names = listed(file.path.name for file in source.files)
        raise ValueError(
            f"{source.name} holds neither a 10x matrix nor a quantifier's file for each sample, but {names}. "
            "Name the one file that holds the matrix."
        )
    samples = _of_one_tool(source, by_tool)
    for sample in by_tool.get(TWO_COLUMNS, ()):
        if samples[0].tool is not TWO_COLUMNS:
            others[sample.file] = f"{sample.file} has two columns, and the others are {samples[0].tool.name}."
    _refuse_lost_samples(source, samples, others)

    taken = {sample.file for sample in samples}
    unused = [sample.file for found in by_tool.values() for sample in found if sample.tool is not TWO_COLUMNS]
    unused_names = dict.fromkeys(file.path.name for file in unused if file not in taken)
    notes = []
    if unused_names:
        notes.append(f"Passed over {listed(unused_names, 3)}: they hold the same samples, by transcript or by gene.")
    return samples, notes


def sample_file(file: File, layout: Layout) -> SampleFile:
    identified = identify(layout)
    if identified is None:
        raise ValueError(f"{file} has the columns {listed(layout.header)}, which are no quantifier's.")
    tool, layout = identified
    if not layout.body:
        raise ValueError(f"{file} has a header, but no rows.")
    return SampleFile(file, tool, Layout(file, layout.separator, layout.header, layout.body[:1]))


def _of_one_tool(source: Source, by_tool: dict[Tool, list[SampleFile]]) -> list[SampleFile]:
    """RSEM, and salmon if asked, write each sample by gene and by transcript. Genes win, unless there is a table."""
    wants_transcripts = source.options.transcripts is not None
    tools = [tool for tool in by_tool if tool is not TWO_COLUMNS] or [TWO_COLUMNS]
    if RSEM_GENES in tools and RSEM_TRANSCRIPTS in tools:
        both = by_tool[RSEM_GENES] + by_tool[RSEM_TRANSCRIPTS]
        tools.remove(RSEM_TRANSCRIPTS)
        by_tool = by_tool | {RSEM_GENES: both}
    if len(tools) > 1:
        examples = " and ".join(f"{tool.name}, as {by_tool[tool][0].file}" for tool in tools[:2])
        raise ValueError(f"{source.name} holds both {examples}. Name the folder or the files of one tool.")
    samples = by_tool[tools[0]]
    by_gene = [sample for sample in samples if _is_by_gene(sample)]
    by_transcript = [sample for sample in samples if not _is_by_gene(sample)]
    if by_gene and by_transcript:
        if len(by_gene) != len(by_transcript):
            raise ValueError(
                f"{source.name} has {len(by_gene)} files by gene, as {by_gene[0].file}, and {len(by_transcript)} by "
                "transcript. List the files of one kind."
            )
        return by_transcript if wants_transcripts else by_gene
    return samples


def _is_by_gene(sample: SampleFile) -> bool:
    return sample.tool is RSEM_GENES or _plain_name(sample.file).endswith("quant.genes.sf")


def _refuse_lost_samples(source: Source, samples: list[SampleFile], others: dict[File, str]) -> None:
    """A file that was asked for by name, or is named as the samples' are, is a sample's that cannot be read."""
    names = {_plain_name(sample.file) for sample in samples}
    endings = {"".join(PurePath(name).suffixes) for name in names}
    if len(endings) > 1:
        endings = {PurePath(name).suffix for name in names}
    if len(names) == 1 < len(samples):
        endings = names
    depths = {len(sample.file.path.parts) for sample in samples}
    for file, reason in others.items():
        is_alike = _plain_name(file).endswith(tuple(endings)) and len(file.path.parts) in depths
        if is_alike or file in source.named_files:
            raise ValueError(f"Several files are read as one sample each. {reason} Mend it, or leave it out.")


def _plain_name(file: File) -> str:
    return _COMPRESSION.sub("", file.path.name)
