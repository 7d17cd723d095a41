"""torchrun with two ranks on one GPU: with the wheel in dist/, outside the checkout."""

import json

import pytest
from harness import leads_to, run
from test_from_the_wheel import copied, tools  # noqa: F401

pytestmark = pytest.mark.any_driver
WORKLOAD = "tests/gpu/workloads/pytorch_ranks.py"
OVER_LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_NET": "Socket",
    "OMP_NUM_THREADS": "1",
}


@pytest.fixture
def torchrun(tools):  # noqa: F811
    """Gives the process and the report."""

    def start(health, status=0):
        launcher = [tools / "python", "-m", "torch.distributed.run", "--standalone"]
        launcher += ["--local-addr", "127.0.0.1", "--nproc-per-node", 2]
        command = [tools / "culens", "run", "--", *launcher, copied(WORKLOAD), health]
        done = run(*command, env=OVER_LOOPBACK, status=status)
        print(done.stderr[-3000:], run(tools / "culens", "report", ".").stdout[:4000])
        found = json.loads(run(tools / "culens", "report", "--json", ".").stdout)
        assert [(x["launcher"], x["ranks"]) for x in found["jobs"]] == [("torchrun", [0, 1])]
        return done, found

    return start


def test_a_healthy_job_has_no_finding(torchrun):
    assert torchrun("healthy")[1]["findings"] == []


def test_a_leak_on_one_rank_is_named_as_that_rank(torchrun):
    done, found = torchrun("leaky")
    (finding,) = found["findings"]
    assert finding["rule"] in ("leak", "growth") and finding["ranks"] == [1]
    assert leads_to(finding["stack"], WORKLOAD, "kept") and "in rank 1" in done.stderr


def test_a_rank_that_skips_a_collective_of_the_real_nccl(torchrun):
    done, found = torchrun("skipping", status=None)
    if done.stdout.count("NCCL works") < 2:
        pytest.skip("NCCL does not run two ranks on one GPU here")
    (hang,) = (x for x in found["findings"] if x["rule"] == "hang")
    assert (hang["ranks"], hang["waiting_ranks"]) == ([1], [0])
    assert "ncclAllReduce of 1,024 ncclFloat32" in hang["message"]
