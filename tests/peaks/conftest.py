import pytest

from tests.peaks.study import write_study


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    pytest.importorskip("pyfaidx")
    pytest.importorskip("xopen")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def chromosomes():
    """Writes genome.fa, factor.bed and variants.vcf."""
    return write_study()[0]
