import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.peaks.study import write_genome
from torchsvm import matched_background, read_peaks
from torchsvm.io.genomes.genome import open_genome
from torchsvm.sequences import candidates


def shares(table, letters):
    return np.array([sum(map(bases.count, letters)) / len(bases) for bases in table["sequence"]])


def assert_cut_from(table, chromosomes):
    assert list(table.columns) == ["chrom", "start", "end", "sequence"]
    for chrom, start, end, sequence in table.itertuples(index=False):
        assert sequence == chromosomes[chrom][start:end]


def n_overlaps(table, regions):
    return sum(
        np.sum((table.chrom == chrom) & (table.start < end) & (table.end > start)) for chrom, start, end in regions
    )


@pytest.mark.parametrize("form", ["plain", "windows", "gzip", "bgzip", "read-only"])
def test_any_intervals_are_fetched_from_a_genome_however_it_is_saved(form, chromosomes, monkeypatch):
    from Bio import bgzf
    from pyfaidx import Faidx

    path = "genome.fa"
    if form == "windows":
        write_genome(chromosomes, newline="\r\n")
    elif form == "read-only":
        monkeypatch.setattr(os, "access", lambda *_: False)
    elif form != "plain":
        path = "genome.fa.gz"
        with {"gzip": gzip.open, "bgzip": bgzf.open}[form](path, "wb") as file:
            file.write(Path("genome.fa").read_bytes())
    if form == "bgzip":
        Faidx(path).close()
    random = np.random.default_rng(0)
    numbers = random.integers(4, size=24)
    starts = np.r_[-50, -500, 23_990, 24_100, random.integers(24_000, size=20)]
    ends = starts + random.integers(300, size=24)
    with open_genome(path) as genome:
        fetched = genome.fetch(numbers, starts, ends)
    padded = ["N" * 500 + bases + "N" * 500 for bases in chromosomes.values()]
    assert fetched == [padded[i][500 + start : 500 + end] for i, start, end in zip(numbers, starts, ends, strict=True)]
    assert Path(f"{path}.fai").exists() == (form not in ("gzip", "read-only"))


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t1400\t1600\nchrM\t2999\t3001\n",
        "chr1\t1000\t1600\tp\t0\t.\t1\t1\t1\t500\nchrM\t2900\t3100\tp\t0\t.\t1\t1\t1\t-1\n",
        "chr1\t1400\t1600\tp\t0\t+\t1400\t1600\t0\t1\t200,\t0,\nchrM\t3000\t3000\n",
        "browser position chr1\ntrack name=peaks\n\n1 1400 1600\n# Comment\nMT  2900  3100\n",
        'Peaks of 2024\n"Chrom";"Start";"End"\r\n"CHR1";1.4e+03;1600\r\n;;\r\n"chrM";2900;3100\r\n',
    ],
    ids=["bed", "narrowPeak", "bed12", "track", "spreadsheet"],
)
def test_windows_centre_on_summits(text, chromosomes):
    Path("peaks.txt").write_text(text)
    peaks = read_peaks("peaks.txt", "genome.fa", width=50)
    assert peaks[["chrom", "start", "end"]].to_numpy().tolist() == [["chr1", 1475, 1525], ["chrM", 2975, 3025]]
    assert_cut_from(peaks, chromosomes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no peaks"),
        ("chr1\t900\t1000\nchr1\tabc\t5\n", "Line 2"),
        ("chr1\t1,400\t1,600\nchr1\t900\t1000\n", "Line 1"),
        ("chr1\tNA\t1600\nchr1\t900\t1000\n", "Line 1"),
        ("chr1\t1600\t1400\n", "in that order"),
        ("chrI\t1400\t1600\n", "lacks \\('chrI'; it has 'chr1'"),
    ],
)
def test_a_bad_file_of_peaks_is_refused_with_the_reason(text, message, chromosomes):
    Path("bad.bed").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_peaks("bad.bed", "genome.fa")


def test_peaks_that_cannot_be_used_are_counted(chromosomes):
    summits = [("chr1", 1500), ("chr1", 1500), ("chr1", 20), ("chr1", 350), ("chr1", 10**6), ("chr9", 1500)]
    Path("some.bed").write_text("".join(f"{chrom}\t{at}\t{at}\n" for chrom, at in summits))
    with pytest.warns(
        UserWarning, match="1 are on .*1 lie past .* build; 1 are too near .*; 1 repeat another; 1 hold N"
    ):
        assert len(read_peaks("some.bed", "genome.fa")) == 1


@pytest.mark.parametrize("windows_a_round", [1 << 18, 256])
def test_the_background_matches_each_peak_and_avoids_what_it_must(windows_a_round, chromosomes, monkeypatch):
    monkeypatch.setattr(candidates, "_WINDOWS_A_ROUND", windows_a_round)
    peaks = read_peaks("factor.bed", "genome.fa", width=80)
    Path("avoid.bed").write_text("2\t0\t99999\n")
    table = pd.DataFrame({"chrom": ["chr3"], "start": [5000], "end": [15_000]})
    background = matched_background(peaks, "genome.fa", exclude=["avoid.bed", table])
    assert_cut_from(background, chromosomes)
    assert not background.duplicated(["chrom", "start"]).any()
    assert set(background.end - background.start) == {80}
    assert np.abs(shares(background, "GCgc") - shares(peaks, "GCgc")).max() < 0.03
    assert shares(peaks, "acgt").sum() == 8
    assert np.abs(shares(background, "acgt") - shares(peaks, "acgt")).mean() < 0.02
    assert shares(background, "N").sum() == 0
    whole_peaks = pd.read_table("factor.bed", header=None).to_numpy().tolist()
    assert n_overlaps(background, [*whole_peaks, ("chr2", 0, 99_999), ("chr3", 5000, 15_000)]) == 0


def test_the_background_follows_the_seed_and_each_peaks_length(chromosomes):
    starts = np.arange(6000, 18_000, 1000)
    peaks = pd.DataFrame({"chrom": 1, "start": starts, "end": starts + [50, 101] * 6}, index=starts)
    first, again, other = (matched_background(peaks, "genome.fa", seed=seed) for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)
    assert (first.end - first.start).tolist() == [50, 101] * 6
    assert set(first.chrom) == {"chr1"}


def test_a_genome_without_a_match_or_without_room_says_so():
    write_genome({"chr1": "GC" * 10 + "AT" * 100})
    peaks = pd.DataFrame({"chrom": ["chr1"], "start": [0], "end": [20]})
    with pytest.warns(UserWarning, match="For 1 of the 1 peaks, no free window is within 5%"):
        matched_background(peaks, "genome.fa")
    with pytest.raises(ValueError, match="only 0 windows"):
        matched_background(peaks, "genome.fa", exclude=peaks.assign(end=210))
    with pytest.raises(ValueError, match="All the regions of exclude are on chromosomes"):
        matched_background(peaks, "genome.fa", exclude=peaks.assign(chrom="NC_000001"))
