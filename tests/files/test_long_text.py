"""Text that is decoded in many blocks reads as it would in one."""

import pytest

from torchsvm.io.layout import lines_of
from torchsvm.io.packing import on_disk


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "letters"), [("utf-8", "é上🧬"), ("utf-8-sig", "é上🧬"), ("utf-16", "é上🧬"), ("cp1252", "é€ß")]
)
def test_no_line_or_character_is_cut_in_two(encoding, letters, ending, tmp_path, monkeypatch):
    monkeypatch.setattr("torchsvm.io.files._BLOCK_BYTES", 16)
    lines = ["plain\t1"] * 5 + [f"{'x' * n}{letters * (n % 7)}\t{n}" for n in range(1, 60)]
    path = tmp_path / "table.txt"
    path.write_bytes(ending.join(lines).encode(encoding))
    assert lines_of(on_disk(path)) == [line.encode() for line in lines]
