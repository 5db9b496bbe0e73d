import json
import re

import pytest

from tests.support.reference import ROOT, run_python


@pytest.mark.parametrize("capability", [75, 80, 89, 90])
def test_every_triton_op_compiles_without_spills(capability):
    triton = pytest.importorskip("triton")
    run = run_python("-m", "tests.ops.compile_for_gpus", str(capability), without=["TRITON_INTERPRET"])
    assert run.returncode == 0, run.stderr
    builds = json.loads(run.stdout)
    sources = "".join(path.read_text() for path in (ROOT / "kernels/torchsvm_ops/cuda").glob("*.py"))
    assert {build["op"] for build in builds} == set(re.findall(r"def (\w+_program)", sources))
    assert [build for build in builds if build["STACK"] or build["LOCAL"]] == []
    most_shared = 64 * 1024  # All that a T4 has.
    if capability == 90 and triton.__version__.startswith("3.4."):  # It takes a little more there, which an H100 has.
        most_shared += 512
    assert max(build["shared"] for build in builds) <= most_shared
    on_tensor_cores = {build["op"] for build in builds if build["tensor_cores"]}
    assert capability < 80 or on_tensor_cores == {
        "match_words_program",
        "compute_rows_program",
        "add_computed_rows_program",
    }
