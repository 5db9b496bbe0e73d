"""What a file seems to be, by its first bytes, if it is of a kind that nothing here reads."""

import re

_FROM_R = (
    "Export it from R: a matrix by write.csv(as.matrix(x), 'x.csv'), and single cells by "
    "zellkonverter::writeH5AD(sce, 'x.h5ad') or DropletUtils::write10xCounts('x', counts)."
)
_AS_A_TABLE = "Save its values as a table, such as a CSV file."
_QUANTIFY = "Count its reads first, as with salmon or featureCounts."
_NORMALISE = "Normalise the arrays first, and save their values as a table."
_DOWNLOAD = "If it was downloaded, this may have come in place of the data."

# How the file starts, what it then is, and what to do.
_KINDS = (
    (rb"RD[XAB][23]\n|[XB]\n\0\0\0[\x02\x03]|A\n[23]\n\d+\n|\x0b\x0e\x0a[\x0c\xc1\xcd]", "an R data file", _FROM_R),
    (rb"BAM\x01|CRAM[\x01-\x04]|@HD\tVN:|@SQ\tSN:", "aligned reads", _QUANTIFY),
    (rb"@[^\n]*\n[ACGTN]+\r?\n\+", "a FASTQ file", _QUANTIFY),
    (rb"\[CEL\]|@\0\0\0\x04\0\0\0|;\x01\0\0\0", "an Affymetrix CEL file", _NORMALISE),
    (rb"IDAT[\x01\x03]\0", "an Illumina IDAT file", _NORMALISE),
    (rb"##fileformat=VCF", "a VCF file", "It lists variants, and no expression."),
    (rb'##gff-version|(#[^\n]*\n)*+([^\t\n]*+\t){8}gene_id "', "a GTF or GFF file", "It only says where genes lie."),
    (rb"\x93NUMPY", "a NumPy array", "Load it with numpy.load, and give that to the estimator."),
    (rb"\x80[\x02-\x05][\x95c}\](]", "a Python pickle, which can run code and so is never read", _AS_A_TABLE),
    (rb"MATLAB \d", "a MATLAB file", _AS_A_TABLE),
    (rb"SQLite format 3", "an SQLite database", _AS_A_TABLE),
    (rb"%PDF-", "a PDF document", _AS_A_TABLE),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*", "an image", _AS_A_TABLE),
    (rb"\{\\rtf", "a rich text document", "Save it as plain text."),
    (rb"\x1f\x8b\x08", "compressed twice over", "Unpack it once."),
    (rb"ARROW1|FEA1", "a Feather file", "Save it as Parquet."),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7-Zip or RAR archive", "Unpack it first."),
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "a workbook or an archive", "Here a text file is needed."),
    (rb"\x89HDF", "an HDF5 file", "Here a text file is needed."),
    (rb'(?s:.{4})\0{4}\{"', "a safetensors file, such as a model of torchsvm's", "Check the order of the arguments."),
    (rb"(?i:\s*+<(!doctype|html|table|\?xml))", "a web page or XML", f"{_DOWNLOAD} {_AS_A_TABLE}"),
    (rb'\s*+(\[\s*+)?\{\s*+"', "JSON", _AS_A_TABLE),
    (rb"version https://git-lfs", "a pointer of Git LFS", "Fetch the file itself with `git lfs pull`."),
    (rb"([ -~\t]\0){4}|(\0[ -~\t]){4}", "UTF-16 text that lacks its byte-order mark", "Save it as UTF-8."),
    (rb"(?!\xff\xfe|\xfe\xff|\0\0\xfe\xff)[^\0-\x06]*+[\0-\x06]", "binary data of an unknown kind", _AS_A_TABLE),
)


def refuse_known_kinds(name: object, head: bytes) -> None:
    """Raise, saying what the file is, if it starts as one of the kinds above."""
    for start, kind, remedy in _KINDS:
        if re.match(start, head):
            raise ValueError(f"{name} seems to be {kind}. {remedy}")
