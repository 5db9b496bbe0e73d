import json
import re

import pytest

from tests.support.reference import ROOT, run_python

SHARED_KILOBYTES = {75: 64, 80: 99, 89: 99, 90: 227}  # What one program may have. Code for 8.0 also runs on 8.6.


@pytest.mark.parametrize("capability", SHARED_KILOBYTES)
def test_every_triton_op_compiles_without_spills(capability):
    pytest.importorskip("triton")
    run = run_python("-m", "tests.ops.compile_for_gpus", str(capability), without=["TRITON_INTERPRET"])
    assert run.returncode == 0, run.stderr
    builds = json.loads(run.stdout)
    sources = "".join(path.read_text() for path in (ROOT / "kernels/torchsvm_ops/cuda").glob("*.py"))
    assert {build["op"] for build in builds} == set(re.findall(r"def (\w+_program)", sources))
    assert [build for build in builds if build["STACK"] or build["LOCAL"]] == []
    assert max(build["shared"] for build in builds) <= SHARED_KILOBYTES[capability] * 1024
    on_tensor_cores = {build["op"] for build in builds if build["tensor_cores"]}
    assert capability < 80 or on_tensor_cores == {
        "match_words_program",
        "compute_rows_program",
        "add_computed_rows_program",
    }
