"""GEO's SOFT files: a data set (GDS) with one table, or a series' family (GSE) with a table for each sample."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from torchsvm.features.names import listed
from torchsvm.io.expression.geo import describe_samples, with_distinct_names, without_values
from torchsvm.io.expression.headings import plain
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.source import Source
from torchsvm.io.layout import Layout
from torchsvm.io.limits import require_room
from torchsvm.io.numbers import read_columns

_FORMAT = "GEO SOFT file"
_START = re.compile(rb"(?i)\^(database|dataset|subset|series|platform|sample)\s*=")
_SYMBOLS = ("identifier", "genesymbol", "symbol")


@dataclass
class _Entity:
    """What follows a line such as ^SAMPLE = GSM1."""

    kind: str
    accession: str
    fields: list[tuple[str, str]] = field(default_factory=list)
    table: list[bytes] = field(default_factory=list)

    def values_of(self, heading: str) -> list[str]:
        return [value for name, value in self.fields if name == heading]


def recognises(source: Source) -> bool:
    return _START.match(source.lines[0]) is not None


def read(source: Source) -> Matrix:
    by_kind = defaultdict(list)
    for entity in _entities(source):
        by_kind[entity.kind].append(entity)
    data_sets = [entity for entity in by_kind["dataset"] if entity.table]
    if len(data_sets) > 1:
        raise ValueError(f"{source.file} holds several data sets: {listed(entity.accession for entity in data_sets)}.")
    if data_sets:
        return _data_set(source, data_sets[0], by_kind["subset"])
    if by_kind["platform"] and not by_kind["sample"]:
        raise ValueError(f"{source.file} describes a platform, and holds no samples. Download a series (GSE).")
    announced = {name for series in by_kind["series"] for name in series.values_of("!series_sample_id")}
    absent = sorted(announced - {sample.accession for sample in by_kind["sample"]})
    if absent:
        raise ValueError(f"{source.file} lacks the samples {listed(absent)}, which its series lists.")
    return _family(source, by_kind["sample"], by_kind["platform"])


def _entities(source: Source) -> list[_Entity]:
    entities: list[_Entity] = []
    is_in_table = False
    for line in source.lines:
        if is_in_table and not line.startswith((b"!", b"^")):
            entities[-1].table.append(line)
            continue
        heading, _, value = map(str.strip, line.decode().partition("="))
        heading = heading.lower()
        if is_in_table and not heading.endswith("_table_end"):
            raise ValueError(f"In {source.file}, the table of {entities[-1].accession[:40]!r} lacks its last line.")
        is_in_table = heading.endswith("_table_begin")
        if heading.startswith("^"):
            entities.append(_Entity(heading[1:], value))
        elif heading.startswith("!"):
            entities[-1].fields.append((heading, value))
    if is_in_table:
        raise ValueError(f"{source.file} is cut short: it ends inside a table.")
    return entities


def _data_set(source: Source, data_set: _Entity, subsets: list[_Entity]) -> Matrix:
    """A subset, such as "disease state: normal", lists the samples that it describes."""
    layout = _layout(source, data_set)
    columns = [j for j, name in enumerate(layout.header) if name.upper().startswith("GSM")]
    if not columns:
        raise without_values(source.file)
    ids, values = read_columns(layout, 0, columns, source.options.decimal)
    descriptions: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for subset in subsets:
        pairs = list(zip(subset.values_of("!subset_type"), subset.values_of("!subset_description"), strict=False))
        for sample in ",".join(subset.values_of("!subset_sample_id")).split(","):
            descriptions[sample.strip()] += pairs
    samples = named(layout.header[j] for j in columns).index
    about = pd.DataFrame([with_distinct_names(descriptions[sample]) for sample in samples], samples, dtype=object)
    return Matrix(_FORMAT, values, _with_symbols(named(ids), layout), about, "columns")


def _family(source: Source, samples: list[_Entity], platforms: list[_Entity]) -> Matrix:
    """A sample that does not list a probe has no value for it."""
    measured = [sample for sample in samples if len(sample.table) > 1]
    if not measured:
        raise without_values(source.file)
    used = sorted({name for sample in measured for name in sample.values_of("!sample_platform_id")})
    if len(used) > 1:
        raise ValueError(
            f"{source.file} has samples of several platforms, {listed(used)}, whose values are not comparable. "
            "Download the series matrix of one."
        )
    places: dict[str, int] = {}
    columns = []
    for sample in measured:
        probes, sample_values = _sample_values(source, sample)
        rows = np.array([places.setdefault(probe, len(places)) for probe in probes])
        if len(np.unique(rows)) < len(rows):
            raise ValueError(f"In {source.file}, {sample.accession[:40]!r} lists a probe twice.")
        columns.append((rows, sample_values))
    require_room(source.file, 8 * len(places) * len(measured))
    values = np.full((len(measured), len(places)), np.nan)
    for place, (rows, sample_values) in enumerate(columns):
        values[place, rows] = sample_values

    genes = named(places)
    for platform in platforms:
        if platform.accession in used and platform.table:
            genes = _with_symbols(genes, _layout(source, platform))
    ids = named(sample.accession for sample in measured).index
    matrix = Matrix(_FORMAT, values.T, genes, describe_samples(ids, [sample.fields for sample in measured]), "columns")
    unmeasured = [sample.accession for sample in samples if len(sample.table) < 2]
    if unmeasured:
        matrix.notes.append(f"Dropped {listed(unmeasured)}: they have no table of values.")
    return matrix


def _sample_values(source: Source, sample: _Entity) -> tuple[np.ndarray, np.ndarray]:
    layout = _layout(source, sample)
    headings = list(map(plain, layout.header))
    if "idref" not in headings or "value" not in headings:
        raise ValueError(f"In {source.file}, the table of {sample.accession[:40]!r} lacks the column ID_REF or VALUE.")
    probes, values = read_columns(layout, headings.index("idref"), [headings.index("value")], source.options.decimal)
    return probes, values[:, 0]


def _layout(source: Source, entity: _Entity) -> Layout:
    header, *body = entity.table
    layout = Layout(source.file, "\t", [], body)
    layout.header = layout.cells(header)
    return layout


def _with_symbols(genes: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Add each probe's gene, if this table of probes has a column of them."""
    columns = [j for j, name in enumerate(layout.header) if plain(name) in _SYMBOLS]
    if not columns:
        return genes
    rows = (line.decode().split("\t") for line in layout.body)
    symbols = {row[0]: row[columns[0]] for row in rows if len(row) > columns[0]}
    return genes.assign(symbol=[symbols.get(probe, "") for probe in genes.index])
