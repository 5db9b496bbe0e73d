"""What the headings of a table's columns, and the look of its ids, say about them."""

import re
from collections.abc import Iterable

import pandas as pd

LABEL_NAMES = ("label", "labels", "class", "target", "y")
_PUNCTUATION = re.compile(r"[\W_]")
# Headers, as `plain` leaves them, of columns that identify or describe genes, samples, or either.
_OF_GENES = re.compile(
    r"(ensembl|entrez|hgnc)?genes?(stable)?(ids?|names?|symbols?|accession(number)?|description)?|entrez(id)?"
    r"|\w*symbol|probe(set)?(id)?|idref|features?(id)?|(transcript|image)id|accession|(gene)?(length|width)"
    r"|gene(chr(om(osome)?)?|start|end|strand)|effectivelength"
)
_OF_SAMPLES = re.compile(r"(sample|patient|cell|subject)s?(ids?|names?|barcodes?)?|barcodes?")
_OF_PATIENTS = re.compile(r"(bcr|cases)?(patient|case|subject|donor|participant|individual)(submitter)?(id|barcode)?")
_OF_EITHER = re.compile(r"id|chr(om(osome)?)?|start|end|strand|description")

TOTAL = re.compile(r"(grand )?totals?|sum", re.IGNORECASE)
GENE_ID = re.compile(r"ENS[A-Z]*[GT]\d{6,}(\.\d+)?|.+_[as]t|ILMN_\d+", re.IGNORECASE)
NUMBERED_GENE = re.compile(r"(g|gene|probe|feature|cg)[-_ .]?\d+", re.IGNORECASE)
SAMPLE_ID = re.compile(
    r"(TCGA|TARGET|GTEX)[-.].+|(GSM|[SED]R[RSX])\d+.*|(s|sample|patient|cell)[-_ .]?\d+|.*[ACGT]{12}.*", re.IGNORECASE
)


def plain(name: str) -> str:
    """A header as it is matched: in lower case, with its spaces and punctuation taken out."""
    return _PUNCTUATION.sub("", name.lower())


def is_about_genes(name: str) -> bool:
    return _says(name, _OF_GENES)


def is_about_samples(name: str) -> bool:
    return _says(name, _OF_SAMPLES)


def is_about_patients(name: str) -> bool:
    return _says(name, _OF_PATIENTS)


def is_descriptive(name: str) -> bool:
    """Whether it heads ids or annotations, and so no values."""
    return _says(name, _OF_GENES, _OF_SAMPLES, _OF_EITHER)


def annotation_names(annotations: Iterable[str]) -> set[str]:
    """The case-folded names of the rows or columns that describe samples: these, and the usual names for labels."""
    return {name.casefold() for name in (*annotations, *LABEL_NAMES)}


def look_like(kind: re.Pattern, ids: pd.Index) -> bool:
    """Whether most of the first 200 ids are of this kind."""
    first = ids[:200]
    return 2 * sum(bool(kind.fullmatch(name)) for name in first) > len(first)


def _says(name: str, *kinds: re.Pattern) -> bool:
    key = plain(name)
    return any(kind.fullmatch(key) for kind in kinds)
