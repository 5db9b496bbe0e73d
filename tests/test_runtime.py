import pytest

from torchsvm.runtime import CPU, free_bytes, memory, spans


@pytest.mark.parametrize(
    ("membership", "folder", "limit_file", "used_key"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_control_groups_limit_counts(membership, folder, limit_file, used_key, tmp_path, monkeypatch):
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / limit_file).write_text("5000\n")
    (tmp_path / folder / "memory.stat").write_text(f"file 900\n{used_key} 1000\n")
    (tmp_path / folder / "step" / limit_file).write_text("max\n")
    (tmp_path / "own").write_text(f"3:cpu:/other\n{membership}\n")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    assert free_bytes(CPU) == 4000


@pytest.mark.parametrize("unit", [1, 16])
@pytest.mark.parametrize("longest", [0, 16, 50])
@pytest.mark.parametrize("length", [0, 1, 49, 1000])
def test_spans_cover_the_range_once(length, longest, unit):
    parts = [range(length)[part] for part in spans(length, longest, unit=unit)]
    assert [position for part in parts for position in part] == list(range(length))
    assert all(0 < len(part) <= max(longest, unit) and part.start % unit == 0 for part in parts)
