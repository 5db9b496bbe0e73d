"""Weight matrices in MEME's minimal motif format, which Tomtom and FIMO read."""

from collections.abc import Mapping
from typing import Any

from torchsvm.io.files import PathName, writing

_HEADER = (
    "MEME version 4\n\nALPHABET= ACGT\n\nstrands: + -\n\nBackground letter frequencies\nA 0.25 C 0.25 G 0.25 T 0.25\n"
)


def write_meme(motifs: Mapping[str, Any], path: PathName) -> None:
    """Write motifs in MEME's format, for Tomtom, FIMO and the other programs of the MEME Suite.

    Parameters
    ----------
    motifs : mapping of str to list of Motif
        What `torchsvm.motifs` gave for each model, under the model's name. The motifs of "Reb1" are called Reb1_1,
        Reb1_2 and so on, and each has its consensus as its second name.
    path : str or path-like
        The file to write.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> from torchsvm import Motif, write_meme
    >>> write_meme({"Cbf1": [Motif(np.eye(4)[[1, 0, 1, 2, 3, 2]], n_sites=20, weight=1.0)]}, "motifs.meme")
    >>> "MOTIF Cbf1_1 CACGTG" in Path("motifs.meme").read_text()
    True
    """
    with writing(path) as file:
        file.write(_HEADER)
        for name, found in motifs.items():
            identifier = "_".join(name.split())  # A blank would end it.
            for rank, motif in enumerate(found, 1):
                file.write(f"\nMOTIF {identifier}_{rank} {motif.consensus}\n")
                file.write(
                    f"letter-probability matrix: alength= 4 w= {len(motif.matrix)} nsites= {motif.n_sites} E= 0\n"
                )
                file.writelines(" ".join(f"{share:.6f}" for share in row) + "\n" for row in motif.matrix)
