"""A test suite, a server and a script that asks: with the wheel in dist/, outside the checkout."""

import json
import os
import random
import re
import shutil
import site
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from frameworks import python
from harness import MIB, ROOT, TIMEOUT, environment, leads_to, marked, read_until, run

from bench.soak import FLAT, follow, rise

pytestmark = pytest.mark.any_driver
SUITE, SERVER, ASKING, MARATHON = (
    f"tests/gpu/workloads/pytorch_{name}.py" for name in ("suite", "server", "asking", "marathon")
)
LEAKING = {"test_leaks_a_product": "product", "test_leaks_into_a_cache": "cache"}
ORDERS = {
    "as written": "pass",
    "reversed": "items.reverse()",
    "the product first": "items.insert(0, items.pop(-2))",
    "shuffled": "random.Random(1).shuffle(items)",
    "shuffled again": "random.Random(2).shuffle(items)",
}


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """The bin folder of a new virtual environment, which also sees this Python's frameworks."""
    for package in ("torchvision", "cupy", "numba", "jax"):
        python("pytorch_suite", package)
    wheels = sorted(ROOT.glob("dist/culens-*.whl"))
    if not wheels:
        pytest.skip("dist/ has no wheel: `make wheel` builds it")
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--no-index", wheels[-1])
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "frameworks.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin"


def copied(workload):
    """With its folders, so that a finding's file still ends as the workload's does."""
    Path(workload).parent.mkdir(parents=True)
    return shutil.copy(ROOT / workload, workload)


@pytest.mark.parametrize(("order", "workers"), [*((order, 0) for order in ORDERS), ("shuffled", 4)])
def test_exactly_the_two_leaking_tests_fail(tools, order, workers):
    Path("conftest.py").write_text(
        f"import random\ndef pytest_collection_modifyitems(items): {ORDERS[order]}\n"
    )
    pytest_words = ["-m", "pytest", "--culens", "-q", "-rf", "-n", workers, copied(SUITE)]
    done = run(tools / "python", *pytest_words, status=1, env={"OMP_NUM_THREADS": "1"})
    print(done.stdout[-3000:])
    assert set(re.findall(r"^FAILED \S+::(\w+)", done.stdout, re.M)) == set(LEAKING), done.stdout
    assert "2 failed, 20 passed" in done.stdout
    assert done.stdout.count("\nculens: leak: the test leaves behind 1 tensor (") == 2
    for name, mark in LEAKING.items():
        assert re.search(rf"at {name} \(\S+:{marked(SUITE, mark)[0]}\)", done.stdout)


def test_slow_caches_pass_and_other_kinds_of_leak_fail(tools):
    suite = copied("tests/gpu/workloads/frameworks_suite.py")
    env = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.02", "OMP_NUM_THREADS": "1"}
    done = run(tools / "python", "-m", "pytest", "--culens", "-q", "-rfs", suite, status=1, env=env)
    print(done.stdout[:6000])
    guilty = set(re.findall(r"def (test_guilty_\w+)", Path(suite).read_text()))
    assert set(re.findall(r"^FAILED \S+::(\w+)", done.stdout, re.M)) == guilty, done.stdout
    assert done.stdout.count("\nculens: error: async-fault") == 1


def serve(tools, health):
    start = f'eval "$({tools}/culens env -o recordings)"; exec {tools}/python {copied(SERVER)} $0'
    command, env = ["sh", "-c", start, health], environment({"OMP_NUM_THREADS": "1"})
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, bufsize=0) as server:
        try:
            port = int(read_until(server.stdout, "\n"))
            for _ in range(3):
                read_until(server.stdout, "ready")
            local = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def ask(batch):
                with local.open(f"http://127.0.0.1:{port}/{batch}", timeout=TIMEOUT) as reply:
                    assert len(json.load(reply)) == batch

            with ThreadPoolExecutor(6) as clients:
                list(clients.map(ask, random.Random(3).choices(range(1, 9), k=1500)))
        finally:
            server.terminate()
    print(run(tools / "culens", "report", "recordings").stdout[:2500])
    summary = json.loads(run(tools / "culens", "report", "--json", "recordings").stdout)
    assert sorted(x["title"] for x in summary["processes"]) == ["infer-0", "infer-1", "infer-2"]
    assert summary["complete"] and len(summary["recordings"]) == 3
    return summary


def test_a_healthy_server_that_is_stopped_has_no_finding(tools):
    assert serve(tools, "healthy")["findings"] == []


def test_a_leak_for_each_request_is_one_finding_for_all_workers(tools):
    (finding,) = serve(tools, "leaky")["findings"]
    assert (finding["rule"], finding["count"], len(finding["pids"])) == ("growth", 1500, 3)
    assert leads_to(finding["stack"], SERVER, "scores")


def test_training_asks_and_is_told_only_once_it_leaks(tools):
    command = [tools / "python", copied(ASKING)]
    done = run(tools / "culens", "run", "-o", "out.culens", "--", *command)
    assert json.loads(done.stdout) == [[], [], [], ["growth"], ["growth"]]
    words = ["memory", "--json", "--between", "epoch 2", "epoch 3", "out.culens"]
    held = json.loads(run(tools / "culens", *words).stdout)["held"]
    assert [x["count"] for x in held if leads_to(x["stack"], ASKING, "loss")] == [30]


def test_long_training_has_flat_memory_and_a_bounded_file(tools):
    seconds = int(os.environ.get("CULENS_TEST_SECONDS", "40"))
    size = max(2, seconds // 20) * MIB
    command = [tools / "culens", "run", "-o", "out.culens", f"--max-size={size}", "--"]
    command += [tools / "python", copied(MARATHON), str(seconds)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as process:
        readings = follow(process, Path.cwd().resolve(), 0.1)
        steps = int(process.stdout.read())
    # Without the imports before it, and the exit after.
    end = readings[-1].seconds - 5
    training = [x for x in readings if end - seconds + 5 <= x.seconds <= end]
    rises = {whose: rise(training, whose) for whose in ("recorder", "program")}
    summary = json.loads(run(tools / "culens", "report", "--json", "--all", "out.culens").stdout)
    disk, calls = max(x.disk for x in readings), sum(summary["calls"].values())
    print(f"{steps} steps, {calls} calls, {disk} B of disk, rises {rises}, last {training[-1]}")
    assert process.returncode == 0 and disk <= size and max(rises.values()) <= FLAT
    assert summary["complete"] and summary["recordings"][0]["calls_from_ns"]
    assert [x["text"] for x in summary["findings"] if x["severity"] != "note"] == []
    (early,) = (x for x in summary["findings"] if x["rule"] == "out-of-memory")
    assert leads_to(early["stack"], MARATHON, "too much")
