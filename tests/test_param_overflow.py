"""Rule param-overflow: device code that is refused because a kernel's parameters are too large."""

import json
import sys
from pathlib import Path

import pytest
from harness import (
    OVERFLOW,
    ROOT,
    build,
    calls,
    culens,
    events,
    leads_to,
    of_rule,
    record,
    run,
)
from libraries import real_library

pytestmark = pytest.mark.any_driver
SOURCE = "tests/programs/overflow.c"
COMPILERS = ROOT / "tests/programs/compilers.py"
WAYS = {
    "module": "cuModuleLoadData",
    "module-file": "cuModuleLoad",
    "library": "cuLibraryGetKernel",
    "library-file": "cuLibraryGetKernel",
    "built-in": "cuLibraryGetKernel",
    "link": "cuLinkAddData",
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_load_is_explained(way):
    done, summary = record(OVERFLOW, way, 4356)
    (finding,) = summary["findings"]
    assert done.stdout == run(OVERFLOW, way, 4356).stdout == "218\n"
    assert (finding["rule"], finding["severity"]) == ("param-overflow", "error")
    assert finding["message"] == (
        "big has 4,356 bytes of parameters, 4 over its limit of 4,352 (PTX 8.0 is older than 8.1),"
        f" so {WAYS[way]} failed with CUDA_ERROR_INVALID_PTX"
    )
    assert leads_to(finding["stack"], SOURCE, way) and finding["bytes"] == 4356
    (kernel,) = finding["kernels"]
    assert (kernel["symbol"], kernel["size"], kernel["limit"]) == ("big", 4356, 4352)
    assert [(x["name"], x["offset"], x["size"]) for x in kernel["params"]] == [
        ("n", 0, 4),
        ("state", 4, 4352),
    ]
    assert "8.1" in finding["advice"] and "state" in finding["advice"]
    assert finding["message"] in done.stderr and "4,352" in done.stderr.split("fix:")[0]


@pytest.mark.parametrize("way", WAYS)
def test_a_kernel_at_its_limit_is_healthy(way):
    done, summary = record(OVERFLOW, way, 4352)
    assert done.stdout == "0\n" and summary["findings"] == []


def test_the_large_limit():
    assert record(OVERFLOW, "module", 32764, env={"PTX_VERSION": "8.1"})[1]["findings"] == []
    (finding,) = record(OVERFLOW, "module", 32768, env={"PTX_VERSION": "8.1"})[1]["findings"]
    assert "32,768 bytes of parameters, 4 over its limit of 32,764" in finding["message"]


def test_repeats_are_one_finding_which_can_fail_a_run_or_be_suppressed():
    (finding,) = record(OVERFLOW, "repeated", 5000)[1]["findings"]
    assert (finding["count"], finding["bytes"]) == (5, 5000)
    culens("report", "--fail-on", "param-overflow", "out.culens", status=1)
    Path("known").write_text("param-overflow: cuModuleLoadDataEx\n")
    assert of_rule("param-overflow", "--suppressions", "known") == []


def test_code_many_times_the_size_of_a_ring_is_read_and_is_not_in_the_recording():
    _, summary = record(OVERFLOW, "module", 4356, env={"PTX_PADDING": "9000000"})
    assert [x["rule"] for x in summary["findings"]] == ["param-overflow"]
    assert summary["dropped"] == 0
    assert Path("out.culens").stat().st_size < 200_000


def test_other_failures_are_not_blamed_on_the_limit():
    done, _ = record(OVERFLOW, "otherwise")
    assert done.stdout == run(OVERFLOW, "otherwise").stdout and "0\n" not in done.stdout[:-4]
    assert of_rule("param-overflow", "--all") == []


def compiled(library, soname, *words):
    command = [sys.executable, COMPILERS, library, real_library(soname), *words]
    done, summary = record(*command)
    assert done.stdout == run(*command).stdout
    return json.loads(done.stdout), summary


@pytest.mark.parametrize(
    ("library", "soname", "case", "call", "name", "size"),
    [
        ("nvrtc", "libnvrtc.so.13", "large", "nvrtcCompileProgram", "radiate", 40008),
        ("nvrtc", "libnvrtc.so.13", "holes", "nvrtcCompileProgram", "padded", 32769),
        ("nvvm", "libnvvm.so.4", "large", "nvvmCompileProgram", "radiate", 40000),
        ("nvJitLink", "libnvJitLink.so.13", "large", "nvJitLinkAddData", "radiate", 40000),
    ],
)
def test_a_compiler_that_fails_on_the_limit(library, soname, case, call, name, size):
    answer, summary = compiled(library, soname, case)
    (finding,) = summary["findings"]
    assert finding["message"].startswith(f"{name} has {size:,} bytes of parameters")
    assert finding["call"] == call and finding["kernels"][0]["limit"] == 32764
    assert leads_to(finding["stack"], "tests/programs/compilers.py", library)
    logged = [x for x in events("out.culens") if x["type"] == "log"]
    assert [x["message"] for x in logged] == [x for x in answer["log"].splitlines() if x]
    assert {x["api"] for x in logged} == {library}


@pytest.mark.parametrize("case", ["fits", "syntax"])
def test_a_compilation_that_is_within_the_limit(case):
    answer, summary = compiled("nvrtc", "libnvrtc.so.13", case)
    assert [x["rule"] for x in summary["findings"]] == ["failed-call"] * (case == "syntax")
    assert summary["recordings"][0]["not_traced"] == []
    (call,) = calls("out.culens", "-e", "%compile")
    assert (call["result"] == "NVRTC_SUCCESS") == (case == "fits") == (answer["result"] == 0)


def test_a_later_call_is_not_blamed_for_what_stays_in_a_linkers_log():
    answer, summary = compiled("nvJitLink", "libnvJitLink.so.13", "lto")
    assert answer["result"] and [x["call"] for x in summary["findings"]] == ["nvJitLinkAddData"]
    logged = [x["message"] for x in events("out.culens") if x["type"] == "log"]
    assert logged == answer["log"].splitlines()


def test_an_error_is_kept_however_many_warnings_come_first():
    compiled("nvrtc", "libnvrtc.so.13", "warnings")
    logged = [x["message"] for x in events("out.culens") if x["type"] == "log"]
    assert "expected an expression" in "".join(logged)
    assert len(logged) <= 51 and logged[-1].startswith("(culens left out")


def test_a_program_linked_to_one_release_of_nvjitlink():
    library = real_library("libnvJitLink.so.13")
    source = r"""
        int __nvJitLinkCreate_13_0(void **, unsigned, const char **);
        int __nvJitLinkAddData_13_0(void *, int, const void *, size_t, const char *);
        int main(void) {
            static const char ptx[] = PTX_HEADER("8.0") ".entry big(.param .b8 x[4353]) { ret; }";
            void *link;
            OK(__nvJitLinkCreate_13_0(&link, 1, (const char *[]){"-arch=sm_90"}));
            printf("%d", __nvJitLinkAddData_13_0(link, 2, ptx, sizeof(ptx), "big"));
        }"""
    done, summary = record(build("linked", source, library, f"-Wl,-rpath={library.parent}"))
    (finding,) = summary["findings"]
    assert done.stdout == "4" and finding["call"] == "nvJitLinkAddData"
    assert summary["calls"]["__nvJitLinkAddData_13_0"] == 1 and finding["bytes"] == 4353


def test_a_program_without_the_compilers_does_not_find_them():
    source = r"""int main(void) {
        return dlsym(RTLD_DEFAULT, "__nvJitLinkComplete_12_4") ||
               dlsym(RTLD_DEFAULT, "nvrtcCompileProgram");
    }"""
    record(build("plain", source))
