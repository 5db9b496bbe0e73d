import json
from dataclasses import replace

import pytest

from bench import suite
from bench.interfaces import table
from bench.interfaces.case import times
from bench.job import Contender

[IRIS] = [job for job in suite.JOBS if job.name == "svc/iris"]


def test_a_job_is_measured_beside_its_peer_and_saved(tmp_path):
    job = replace(IRIS, peers=(Contender("scikit-learn", "sklearn.svm.SVC"),), seconds=None, speed_up=1e9)
    suite.save(tmp_path / "out.json", jobs=list(suite.run([job], turns=1)))
    saved = json.loads((tmp_path / "out.json").read_text())
    [record] = saved["jobs"]
    ours, peer = record["results"]
    assert (record["is_as_good"], record["is_met"]) == (True, False)
    assert record["speed_up"] == peer["seconds"] / ours["seconds"]
    assert ours["objective"] == pytest.approx(peer["objective"], rel=1e-5)
    assert ours["peak_mb"] > peer["peak_mb"] > 0  # The peer's process never loaded torch.
    assert saved["machine"]["threads"] >= 1


def test_a_missing_peer_skips_the_job():
    [record] = suite.run([replace(IRIS, ours=Contender("other", "no_such_package.SVC", {"device": "cpu"}))], turns=1)
    assert record["skipped"] == "other is not installed"


def test_each_way_in_is_timed_and_set_beside_the_peer():
    pytest.importorskip("anndata")
    case = replace(table.CASES["RBF"], sizes=("tiny",))
    records = table.compared("RBF", {who: times(case, who) for who in case.contenders})
    assert [record["way"] for record in records if record["peer"]] == list(case.ways)
    records[2] |= {"seconds": 2.0, "peer_seconds": 1.0}
    assert "| RBF: matrix | **2,000 / 1,000** (sparse) |" in table.as_markdown(records)
