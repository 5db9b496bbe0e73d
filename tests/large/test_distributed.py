import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.reference import blobs, run_python
from torchsvm import SVC, GridSearchCV, fit_distributed

MEMBER = ("-m", "tests.large.team_member")
ON_THE_CPU = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def test_two_processes_under_torchrun_give_the_single_processs_models(tmp_path):
    torchrun = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    )
    run = run_python(*torchrun, *MEMBER, "own group", env=ON_THE_CPU | {"SHARED_FOLDER": str(tmp_path)}, timeout=200)
    assert run.returncode == 0, run.stderr[-4000:]
    assert run.stdout.count("agrees.") == 2


@pytest.mark.parametrize("victim", [0, 1])
def test_a_process_that_dies_ends_the_other_with_an_error(victim):
    """Without torchrun, which would kill the other itself."""
    shared = ON_THE_CPU | {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}

    def member(rank):
        return run_python(*MEMBER, "die", str(victim), env=shared | {"RANK": str(rank)}, timeout=200)

    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(member, [victim, 1 - victim]))
    assert [run.returncode for run in runs] == [9, 1]
    assert "Another process of this fit has ended" in runs[1].stderr


def test_alone_it_is_a_plain_fit():
    X, y = blobs(50)
    assert (fit_distributed(SVC(), X, y).dual_coef_ == SVC().fit(X, y).dual_coef_).all()
    with pytest.raises(ValueError, match="takes SVC"):
        fit_distributed(GridSearchCV(SVC(), {}), X, y)
