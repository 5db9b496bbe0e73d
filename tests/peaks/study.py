"""A small genome with planted sites, its peaks and some variants."""

from pathlib import Path

import numpy as np

SITE = "GTTACCCGGA"
_SPACING = 1500


def write_genome(chromosomes, path="genome.fa", newline="\n"):
    lines = []
    for name, bases in chromosomes.items():
        lines += [f">{name} made up", *(bases[i : i + 60] for i in range(0, len(bases), 60))]
    Path(path).write_bytes(newline.join([*lines, ""]).encode())


def write_vcf(rows, path="variants.vcf"):
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    Path(path).write_text(header + "".join("\t".join(map(str, row)) + "\t.\tPASS\t.\n" for row in rows))


def write_study(n_peaks=60, names=("factor",)):
    """Four chromosomes whose GC content drifts, with a masked stretch and a run of N. Returns them and the summits."""
    random = np.random.default_rng(0)
    length = _SPACING * (n_peaks // 4 + 1)
    gc = 0.45 + 0.15 * np.sin(np.arange(length) / 700)
    chromosomes = {}
    summits = []
    for name in ("chr1", "chr2", "chr3", "chrM"):
        is_gc = random.random(length) < gc
        letters = np.array([["A", "T"], ["C", "G"]])[is_gc.astype(int), random.integers(2, size=length)]
        for summit in range(_SPACING, length, _SPACING):
            letters[summit - 5 : summit + 5] = list(SITE)
            summits.append((name, summit))
        bases = "".join(letters)
        chromosomes[name] = bases[:300] + "N" * 100 + bases[400:2000] + bases[2000:5000].lower() + bases[5000:]
    write_genome(chromosomes)
    for name in names:
        Path(f"{name}.bed").write_text("".join(f"{chrom}\t{at - 150}\t{at + 150}\n" for chrom, at in summits))
    write_vcf([(chrom, at + 1, f"site{at}", "C", "T") for chrom, at in summits])
    Path("blacklist.bed").write_text("chr2\t500\t1000\n")
    return chromosomes, summits
