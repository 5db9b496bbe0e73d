"""Text that holds no matrix, and that another part of torchsvm takes. Reading it says which."""

from torchsvm.io.expression.cls import is_cls
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source


def recognises(source: Source) -> bool:
    return _what_it_is(source.lines) is not None


def read(source: Source) -> Matrix:
    raise ValueError(f"{source.file} {_what_it_is(source.lines)}")


def _what_it_is(lines: list[bytes]) -> str | None:
    first_line = lines[0].lower()
    if first_line.startswith(b">"):
        return "holds sequences, and no expression. `torchsvm gkm` and `read_fasta` take those."
    if first_line.startswith(b"svm_type"):
        return "is a model of LIBSVM's or LS-GKM's, and no expression matrix."
    if is_cls(lines):
        return "holds labels, and no values. Give it as the labels of a GCT or RES file."
    if any(mark in first_line for mark in (b"node1\tnode2", b"interactor a")):
        return "lists the edges of a network, and is no expression matrix."
    return None
