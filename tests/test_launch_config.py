"""launch-config on the stand-in driver; tests/failing_cases.py has the programs for a real one."""

import random
from pathlib import Path

import pytest
from harness import BUILD, build, culens, leads_to, marked, of_rule, record, run

LIMITS, SOURCE = BUILD / "tests/limits", "tests/programs/limits.c"
CARRIED_ON = "; the program carried on as if the kernel had run"
ONE = (1, 1, 1)


def line(way="plain", kernel="plain", grid=ONE, block=ONE, shared=0, cluster=0):
    return " ".join(map(str, (way, kernel, *grid, *block, shared, cluster))) + "\n"


def only(*command, **more):
    _, summary = record(*command, **more)
    (finding,) = summary["findings"]
    assert finding["rule"] == "launch-config"
    return finding


def note_of(*command, **more):
    _, summary = record(*command, **more)
    assert summary["findings"] == []
    return of_rule("launch-config", "--all")


# A launch, its cause, a part of its fix, and the nearest launch that fits.
BREACHES = {
    "grid-zero": (line(grid=(4, 0, 1)), "grid.y is 0, and must be at least 1", "round", line()),
    "block-zero": (line(block=(0, 1, 1)), "block.x is 0, and must be at least 1", "as 1", line()),
    "grid": (
        line(grid=(1, 1, 65536)),
        "grid.z is 65,536, over the limit of 65,535",
        "grid.x, which goes to 2,147,483,647, or split it over 2 launches",
        line(grid=(1, 1, 65535)),
    ),
    "grid-negative": (
        line(grid=(2**32 - 5, 1, 1)),
        "grid.x is 4,294,967,291, over the limit of 2,147,483,647",
        "as an int that is -5",
        line(grid=(2**31 - 1, 1, 1)),
    ),
    "block": (
        line(block=(1, 1, 65)),
        "block.z is 65, over the limit of 64",
        "block.x",
        line(block=(1, 1, 64)),
    ),
    "threads": (
        line(grid=(3, 1, 1), block=(32, 64, 1)),
        "a block has 32 x 64 = 2,048 threads, over the limit of 1,024",
        "6 blocks of 1,024",
        line(block=(32, 32, 1)),
    ),
    "threads-of-a-greedy-kernel": (
        line(kernel="greedy", block=(2048, 1, 1)),
        "a block has 2,048 threads, over the limit of 1,024",
        "at most 384 threads",
        line(kernel="greedy", block=(384, 1, 1)),
    ),
    "registers": (
        line(kernel="greedy", block=(512, 1, 1)),
        "registers x threads is 162 x 512 = 82,944 > 65,536",
        "__launch_bounds__(512), which holds a thread to 128 registers",
        line(kernel="greedy", block=(384, 1, 1)),
    ),
    "registers-rounded": (
        line(kernel="greedy", block=(385, 1, 1)),
        "registers x threads is 162 x 385, which the GPU rounds up to 168 x 512 = 86,016 > 65,536",
        "at most 384 threads",
        line(kernel="greedy", block=(384, 1, 1)),
    ),
    "bounds": (
        line(kernel="bounded", block=(256, 1, 1)),
        "a block has 256 threads, over its __launch_bounds__ of 128",
        "2 blocks of 128",
        line(kernel="bounded", block=(128, 1, 1)),
    ),
    "opt-in": (
        line(kernel="tiled", shared=40961),
        "40,961 bytes of dynamic shared memory are over the 40,960 that it may have until it opts "
        "in to more",
        "MaxDynamicSharedMemorySize, 40961); this GPU allows it 224,256",
        line(kernel="tiled", shared=40960),
    ),
    "shared": (
        line(kernel="tiled", shared=230000),
        "230,000 dynamic + 8,192 static = 238,192 bytes of shared memory are over the 232,448 that "
        "a block can opt in to on this GPU",
        "224,256 bytes",
        line(kernel="tiled"),
    ),
    "cluster-grid": (
        line("ex", grid=(10, 1, 1), cluster=4),
        "grid.x is 10, which is no multiple of its cluster's 4",
        "up to 12",
        line("ex", grid=(12, 1, 1), cluster=4),
    ),
    "cluster-zero": (
        line("ex-only-x", grid=(4, 1, 1), cluster=2),
        "cluster.y is 0, and must be at least 1",
        "all three",
        line("ex", grid=(4, 1, 1), cluster=2),
    ),
    "cluster-compiled": (
        line(kernel="paired", grid=(3, 1, 1)),
        "grid.x is 3, which is no multiple of its cluster's 2",
        "up to 4",
        line(kernel="paired", grid=(4, 1, 1)),
    ),
    "cluster-shape": (
        line("ex", "paired", grid=(8, 1, 1), cluster=4),
        "cluster.x is 4, and the kernel requires 2",
        "2 x 1 x 1",
        line("ex", "paired", grid=(8, 1, 1), cluster=2),
    ),
    "cluster-size": (
        line("ex", grid=(32, 1, 1), cluster=16),
        "a cluster has 16 blocks, over the limit of 8",
        "NonPortableClusterSizeAllowed",
        line("ex", grid=(32, 1, 1), cluster=8),
    ),
    "cooperative": (
        line("cooperative", grid=(64, 64, 1), block=(256, 1, 1)),
        "a cooperative launch needs all 4,096 blocks on the GPU at once, and 132 multiprocessors "
        "x 8 blocks = 1,056 fit",
        "at most 1,056 blocks",
        line("cooperative", grid=(1056, 1, 1), block=(256, 1, 1)),
    ),
    "graph-node": (
        line("node", "greedy", block=(2048, 1, 1)),
        "a block has 2,048 threads, over the limit of 1,024",
        "at most 384 threads",
        line("node", "greedy", block=(384, 1, 1)),
    ),
}


@pytest.mark.parametrize("as_kernel", [0, 1], ids=["function", "kernel"])
@pytest.mark.parametrize("name", BREACHES)
def test_each_limit_is_named_with_its_numbers(name, as_kernel):
    launch, cause, fix, _ = BREACHES[name]
    finding = only(LIMITS, "launch", as_kernel, input=launch)
    at = f"{launch.split()[1]} at limits.c:{finding['stack'][0]['line']}"
    assert (finding["severity"], finding["message"]) == ("error", f"{at} was refused: {cause}")
    assert fix in finding["advice"]


def test_what_fits_is_no_finding():
    done, _ = record(LIMITS, "launch", 1, input="".join(row[-1] for row in BREACHES.values()))
    assert done.stdout.split() == ["0"] * len(BREACHES)
    assert of_rule("launch-config", "--all") == []


@pytest.mark.parametrize("seed", range(3))
def test_every_refusal_of_a_random_launch_is_explained(seed):
    pick = random.Random(seed).choice
    sizes = [1] * 12 + [0, 2, 4, 16, 64, 65, 128, 385, 1024, 1025, 65535, 65536]
    launches = "".join(
        line(
            pick(["plain", "ex", "cooperative", "node"]),
            pick(["plain", "greedy", "bounded", "tiled", "paired"]),
            [pick(sizes) for _ in ONE],
            [pick(sizes) for _ in ONE],
            pick([0] * 8 + [40961, 49152, 49153, 2**32 - 1]),
            pick([0, 1, 2, 3, 16]),
        )
        for _ in range(400)
    )
    done, _ = record(LIMITS, "launch", seed % 2, input=launches)
    assert done.stdout == run(LIMITS, "launch", seed % 2, input=launches).stdout
    refused = sum(result != "0" for result in done.stdout.split())
    assert 0 < refused < 400
    assert sum(x["count"] for x in of_rule("launch-config", "--all")) == refused
    assert of_rule("failed-call", "--all") == []


def test_a_program_that_does_not_look_is_told_so():
    finding = only(LIMITS, "unchecked", 3)
    assert leads_to(finding["stack"], SOURCE, "unchecked")
    assert finding["message"].endswith(f"over the limit of 1,024{CARRIED_ON}; 3 times")
    assert finding["figures"] == {"asked": 2048, "limit": 1024}
    assert "\n    grid (4, 1, 1), block (2048, 1, 1)\n" in culens("report", "out.culens").stdout


def test_a_program_that_stops_did_not_carry_on():
    finding = only(LIMITS, "checked", 1, status=1)
    assert finding["severity"] == "error" and CARRIED_ON not in finding["message"]


def test_a_tuner_that_does_the_work_another_way_gets_notes():
    notes = note_of(LIMITS, "tune", 0)
    assert sum(x["count"] for x in notes) == 3
    assert all("tried again" in x["message"] for x in notes)


@pytest.mark.parametrize("then", [1, 2], ids=["other-parameters", "other-kernel"])
def test_other_work_does_not_make_up_for_it(then):
    _, summary = record(LIMITS, "tune", then)
    assert sum(x["count"] for x in summary["findings"]) == 3
    assert all(CARRIED_ON in x["message"] for x in summary["findings"])


FRAMEWORK = """
    int attend(int heads) {
        start_cuda();
        CUfunction kernel = load_function("empty");
        volatile int result = cuLaunchKernel(kernel, 1, heads, 1, 1, 1, 1, 0, 0, 0, 0);
        return result; }"""


@pytest.mark.parametrize("status", [0, 1])
def test_a_framework_looks_at_its_results(status):
    build("libtorch_cuda.so", FRAMEWORK, "-lcuda")
    source = f"int attend(int); int main(void) {{ return attend(65536) ? {status} : 9; }}"
    program = build(
        "model", source, "-g", "-ltorch_cuda", f"-Wl,-rpath={Path.cwd()},--allow-shlib-undefined"
    )
    record(program, status=status)
    (finding,) = of_rule("launch-config", "--all")
    assert finding["severity"] == ("error" if status else "note")
    assert "batch or its heads" in finding["advice"]


def test_a_question_about_a_launch_is_no_launch():
    source = """int main(void) {
        CUlaunchConfig config = {0};
        start_cuda();
        return cuOccupancyMaxPotentialClusterSize(NULL, load_function("empty"), &config); }"""
    record(build("program", source, "-lcuda"), status=1)
    assert of_rule("launch-config", "--all") == []


def test_a_refused_opt_in_is_the_cause_of_the_launch_after_it():
    finding = only(LIMITS, "opt_in", 256 * 1024)
    assert leads_to(finding["stack"], SOURCE, "opt-in") and finding["message"].startswith("tiled")
    assert (finding["severity"], finding["followers"]) == ("error", 1)
    assert finding["figures"] == {"asked": 262144, "limit": 224256, "static_shared_bytes": 8192}
    assert note_of(LIMITS, "opt_in", 224256) == []


def test_to_opt_in_for_less_is_a_note():
    assert len(note_of(LIMITS, "opt_in_less")) == 1


def test_the_questions_leave_a_capture_alone():
    assert only(LIMITS, "beside_capture")["figures"]["asked"] == 2048


def test_a_refusal_in_a_capture_is_the_cause_of_its_end():
    source = """int main(void) {
        CUstream stream;
        CUgraph graph;
        start_cuda();
        CUfunction kernel = load_function("empty");
        OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, stream, NULL, NULL);
        launch_one(kernel, stream, NULL);
        return cuStreamEndCapture(stream, &graph) != 0; }"""
    assert only(build("program", source, "-lcuda"), status=1)["followers"] == 2


TARGETS = (
    "was refused: it has no image for this GPU, which is sm_90; "
    "it has only sm_75, sm_80, sm_100a and PTX for compute_120"
)


def test_one_wrong_build_is_one_finding():
    finding = only(LIMITS, "no_image")
    (number,) = marked(SOURCE, "no-image")
    assert finding["message"] == f"saxpy at limits.c:{number} {TARGETS}{CARRIED_ON}"
    assert finding["followers"] == 1 and "arch=compute_90,code=sm_90" in finding["advice"]


def test_a_module_without_an_image_is_a_note_if_the_program_does_with_another():
    (number,) = marked(SOURCE, "no-module")
    finding = only(LIMITS, "no_module", 1, status=1)
    assert finding["message"] == f"code at limits.c:{number} {TARGETS}"
    assert len(note_of(LIMITS, "no_module", 0)) == 1
