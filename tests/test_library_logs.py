"""The libraries' errors in the recording, the program's own log, and debug-logging."""

import re
from pathlib import Path

import pytest
from harness import BUILD, REAL_DRIVER, build, culens, events, leads_to, of_rule, record, run
from libraries import (
    CONVOLUTIONS,
    all_that_was_written,
    build_versioned,
    cudnn_variables,
    environment_for_cudnn,
    environment_for_real_cudnn,
    real_library,
)

SOURCE = "tests/programs/convolutions_logging.c"


@pytest.fixture(params=[environment_for_cudnn, environment_for_real_cudnn], ids=["paired", "real"])
def cudnn(request):
    if REAL_DRIVER and request.param is environment_for_cudnn:
        pytest.skip("that is the real one")
    return request.param()


def without_callback_calls(text):
    """The agent's first two calls are in a log of every call, since it cannot stop that sooner."""
    both = r"\nI! [^\n]*cudnnGetCallback\(\).*?\n\n\nI! [^\n]*cudnnSetCallback\(\).*?\n\n"
    return re.sub(both, "", text, count=1, flags=re.S)


@pytest.mark.any_driver
@pytest.mark.parametrize(
    "settings",
    ["", "LOGLEVEL=1", "LOGLEVEL=2 LOGDEST=stdout", "LOGLEVEL=3", "LOGINFO=1 LOGDEST=stderr"],
)
def test_the_program_gets_what_it_would_have_got(cudnn, settings):
    env = cudnn | cudnn_variables(settings)
    for words in (["log-none"], *(["log-count", mask] for mask in (0, 2, 4, 8))):
        expected = all_that_was_written(run(CONVOLUTIONS, *words, env=env))
        done, summary = record(CONVOLUTIONS, *words, env=env)
        out, err = all_that_was_written(done)
        verbose = "LEVEL=3" in settings or "INFO" in settings
        assert [out, without_callback_calls(err) if verbose else err] == expected
        assert sum("BAD_PARAM" in line["message"] for line in summary["library_log"]) >= 2


@pytest.mark.parametrize(
    ("cudnn", "name"),
    [(environment_for_cudnn, "cudnn-%i.log"), (environment_for_real_cudnn, "cudnn-%i-%Y.log")],
)
def test_a_log_by_environment_reaches_its_file_and_is_measured(cudnn, name):
    env = cudnn() | cudnn_variables(f"LOGLEVEL=3 LOGDEST={name}")
    expected = all_that_was_written(run(CONVOLUTIONS, "bad-calls", 50, env=env))
    done, _ = record(CONVOLUTIONS, "bad-calls", 50, env=env)
    (size,) = (path.stat().st_size for path in Path().glob("*.log"))
    *others, log = all_that_was_written(done)
    assert [*others, without_callback_calls(log)] == expected
    (finding,) = of_rule("debug-logging")
    assert finding["enabled_by"] == f"CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG={name}"
    assert finding["count"] == expected[-1].count("I! ") and size / 4 < finding["bytes"] < size
    assert finding["stack"] == [] and "unset CUDNN_LOGLEVEL_DBG" in finding["advice"]


def test_an_error_stands_beside_its_call_and_errors_are_bounded(cudnn):
    done, summary = record(CONVOLUTIONS, "bad-calls", 5000, env=cudnn)
    assert done.stdout == "5000 failed\n"
    assert [(x["rule"], x["count"]) for x in summary["findings"]] == [("failed-call", 5000)]
    _, failed, line, *_ = trace = events("out.culens")
    assert (failed["result"], line["type"]) == ("CUDNN_STATUS_BAD_PARAM", "log")
    assert (line["api"], line["level"], line["tid"]) == ("cudnn", "error", failed["tid"])
    assert 0 <= line["start_ns"] - failed["start_ns"] <= failed["duration_ns"]
    assert "cudnnSetTensor4dDescriptor" in line["message"] and "Time:" not in line["message"]
    kept = sum(event["type"] == "log" for event in trace)
    assert 200 <= kept <= 201 + summary["recordings"][0]["duration_ns"] // 10**8
    assert [x["count"] for x in summary["library_log"]] == [kept] and summary["driver_log"] == []
    assert "left out" in summary["recordings"][0]["limits"][0]
    assert "]   --- cudnn error: " in culens("trace", "out.culens").stdout


@pytest.mark.any_driver
@pytest.mark.parametrize("options", [[], ["--host"]], ids=["default", "host"])
def test_a_callback_that_queues_and_never_drains(options):
    env = environment_for_real_cudnn()
    done, summary = record(CONVOLUTIONS, "log-queue", 40000, options=options, env=env)
    (finding,) = of_rule("debug-logging")
    print(done.stderr)
    assert (finding["severity"], finding["api"]) == ("warning", "cudnn")
    assert finding["count"] == int(done.stdout.split()[0]) and finding["memory_rose"]
    assert 100 < finding["bytes"] / finding["count"] < 2000
    assert 0 < finding["time_ns"] < summary["recordings"][0]["duration_ns"]
    assert finding["enabled_by"] == "cudnnSetCallback"
    assert leads_to(finding["stack"], SOURCE, "enables")
    if options:
        (growth,) = (x for x in summary["findings"] if x["rule"] != "debug-logging")
        assert growth["rule"] == "growth" and leads_to(growth["stack"], SOURCE, "queues")


def test_growth_beside_a_large_log_is_not_taken_for_start_up():
    env = environment_for_real_cudnn()
    _, summary = record(CONVOLUTIONS, "log-queue-while-loading", 6, env=env)
    assert sorted(x["rule"] for x in summary["findings"]) == ["debug-logging", "growth"]


def test_a_log_that_goes_to_a_file_does_not_explain_what_start_up_keeps():
    env = environment_for_real_cudnn() | cudnn_variables("LOGLEVEL=3 LOGDEST=cudnn.log")
    _, summary = record(CONVOLUTIONS, "log-queue-while-loading", 6, env=env)
    assert [x["rule"] for x in summary["findings"]] == ["debug-logging"]


def test_errors_and_warnings_alone_are_no_finding(cudnn):
    record(CONVOLUTIONS, "log-count", 4, env=cudnn | cudnn_variables("LOGLEVEL=2"))
    assert of_rule("debug-logging", "--all") == []


LINKED = """
int cudnnSetCallback(unsigned, void *, void *), cudnnCreateTensorDescriptor(void **);
int cudnnDestroyTensorDescriptor(void *);
static void ignore(void) {}
int main(void) {
    void *tensor;
    cudnnSetCallback(8, NULL, ignore);
    for (int i = 0; i < 40000; i++) {
        cudnnCreateTensorDescriptor(&tensor);
        cudnnDestroyTensorDescriptor(tensor);
        if (i % 50 == 0) usleep(1000);
    }
    cudnnSetCallback(2, NULL, ignore);
}"""


def test_a_log_that_is_turned_off_at_once_is_a_note():
    program = build("program", LINKED.replace("40000", "0"), real_library("libcudnn.so.9"))
    record(program, env=environment_for_real_cudnn())
    (note,) = of_rule("debug-logging", "--all")
    assert note["severity"] == "note" and "cost nothing per call" in note["message"]


def test_a_log_that_libculens_turned_on_leads_to_its_caller():
    source = LINKED.replace("40000", "10").replace(
        "cudnnSetCallback(8, NULL, ignore);",
        "struct culens_log *queue; culens_log_create(NULL, &queue); "
        'culens_log_attach_cudnn(queue, NULL, "debug");',
    )
    libraries = real_library("libcudnn.so.9"), BUILD / "lib/libculens.so.1"
    program = build("program", '#include "include/culens.h"' + source, *libraries)
    env = environment_for_real_cudnn()
    env["LD_LIBRARY_PATH"] += f":{BUILD}/lib"
    text = culens("run", "--", program, env=env).stderr
    assert "turned on at main (" in text
    assert 'fix: give culens_log_attach_cudnn a level other than "debug"' in text


def test_a_log_that_keeps_nothing_does_not_raise_memory():
    program = build("program", LINKED, real_library("libcudnn.so.9"))
    _, summary = record(program, env=environment_for_real_cudnn())
    (finding,) = summary["findings"]
    assert finding["memory_rose"] is False and "log was on" in finding["message"]


CUBLAS = """
int cublasSetMathMode(void *, int), cublasSetLoggerCallback(void *);
int cublasGetLoggerCallback(void *);
int cublasLtMatmulDescCreate(void **, int, int), cublasLtMatmulDescDestroy(void *);
int cublasLtLoggerSetCallback(void *), cublasLtLoggerSetLevel(int);
static int pieces;
static void count(void) { pieces++; }
int main(int words, char **word) {
    void *callback = NULL, *operation;
    if (strchr(word[1], 'b')) cublasSetLoggerCallback(count);
    if (strchr(word[1], 'c')) cublasLtLoggerSetCallback(count);
    if (strchr(word[1], 'l')) cublasLtLoggerSetLevel(5);
    for (int i = 0; i < 10; i++) {
        cublasSetMathMode(NULL, 0);
        cublasLtMatmulDescCreate(&operation, 68, 0);
        cublasLtMatmulDescDestroy(operation);
    }
    cublasGetLoggerCallback(&callback);
    printf("%d pieces, %s\\n", pieces, callback == count ? "ours" : callback ? "?" : "0");
}"""


@pytest.mark.parametrize(
    ("calls", "variables", "expected"),
    [
        ("-", {}, None),
        ("c", {}, None),
        ("c", {"CUBLASLT_LOG_LEVEL": "1"}, None),
        ("b", {}, ("cublas", "cublasSetLoggerCallback", 10)),
        ("cl", {}, ("cublasLt", "cublasLtLoggerSetLevel", 20)),
        ("-", {"CUBLASLT_LOG_LEVEL": "5"}, ("cublasLt", "CUBLASLT_LOG_LEVEL=5", 20)),
        (
            "-",
            {"CUBLAS_LOGINFO_DBG": "1", "CUBLAS_LOGDEST_DBG": "stdout"},
            ("cublas", "CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=stdout", 10),
        ),
    ],
)
def test_the_real_cublas(calls, variables, expected):
    libraries = [real_library(f"libcublas{part}.so.13") for part in ("", "Lt")]
    program = build("program", CUBLAS, *libraries, f"-Wl,-rpath,{libraries[0].parent}")

    def functions(text):
        named = re.findall(r"(cublas\w+)[(\]](?!\[)", text)
        return [x for x in named if not (variables and "SetLogger" in x or "SetCallback" in x)]

    bare = run(program, calls, env=variables).stdout
    traced = record(program, calls, env=variables)[0].stdout
    assert traced.splitlines()[-1] == bare.splitlines()[-1] and functions(traced) == functions(bare)
    found = [(x["api"], x["enabled_by"], x["count"]) for x in of_rule("debug-logging", "--all")]
    assert found == ([expected] if expected else [])


NCCL = """
static const char *last = "";
const char *ncclGetLastError(void *unused) { return last; }
int ncclAllReduce(void *a, void *b, size_t count, int type, int op, void *comm, void *stream) {
    if (getenv("NCCL_DEBUG_SUBSYS")) printf("NCCL INFO AllReduce\\n");
    if (!count) last = "AllReduce : invalid \\033[31mcount";
    return count ? 0 : 4;
}"""
REDUCE = """int ncclAllReduce(void *, void *, size_t, int, int, void *, void *);
int main(void) { for (int i = 30; i >= 0; i--) ncclAllReduce(0, 0, i, 7, 0, 0, 0); }"""


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"NCCL_DEBUG": "WARN"}, []),
        ({"NCCL_DEBUG": "info"}, [("note", 0, 0)]),
        ({"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,COLL"}, [("warning", 31, 31 * 20)]),
    ],
)
def test_nccl_is_a_warning_only_where_it_logs_each_call(variables, expected):
    program = build("program", REDUCE, build("libnccl.so.2", NCCL), "-Wl,-rpath,$ORIGIN")
    _, summary = record(program, env=variables)
    found = of_rule("debug-logging", "--all")
    assert [(x["severity"], x["count"], x["bytes"]) for x in found] == expected
    (line,) = summary["library_log"]
    assert (line["api"], line["message"]) == ("nccl", "AllReduce : invalid \033[31mcount")
    assert "\033" not in culens("report", "out.culens").stdout


WARNS = r"""
static unsigned mask; static void *data; static void (*callback)(int, void *, void *, const char *);
static int composed;
int cudnnGetCallback(unsigned *m, void **d, void **c) {
    *m = mask; *d = data; *c = callback; return 0;
}
int cudnnSetCallback(unsigned m, void *d, void *c) { mask = m; data = d; callback = c; return 0; }
size_t cudnnGetVersion(void) { return composed; }
int cudnnBackendFinalize(long fails) {
    if (!fails && mask & 4 && ++composed) callback(2, data, NULL, "called:\0  Warning: slow\0");
    if (fails && mask & 2)
        callback(1, data, NULL, mask & 4 ? "called:\0  Warning: a\0  Error: b\0"
                                         : "called:\0  Error: b\0");
    return fails;
}"""
WARNED = """
int cudnnSetCallback(unsigned, void *, void *), cudnnBackendFinalize(long);
size_t cudnnGetVersion(void);
static void print(int severity, void *data, void *details, const char *lines) {
    for (; *lines; lines += strlen(lines) + 1) puts(lines);
}
int main(void) {
    cudnnSetCallback(2, NULL, print);
    cudnnBackendFinalize(2000);
    for (int i = 0; i < 100000; i++) cudnnBackendFinalize(0);
    cudnnBackendFinalize(2000);
    printf("%zu", cudnnGetVersion());
}"""


def test_warnings_on_every_call_are_turned_off_and_never_reach_the_program():
    library = build_versioned("libcudnn.so.9", WARNS)
    done, summary = record(build("program", WARNED, library, "-Wl,-rpath,$ORIGIN"))
    *printed, composed = done.stdout.splitlines()
    assert printed == ["called:", "  Error: b"] * 2
    first, warning, cut_off, last = summary["library_log"]
    assert (first["message"], last["message"]) == (
        "called: Warning: a Error: b",
        "called: Error: b",
    )
    assert int(composed) == warning["count"] + 1 > 200 and "only its errors" in cut_off["message"]
    assert summary["recordings"][0]["limits"] == []


PYTORCH = """
void report(void *, long, size_t, size_t, short)
    __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
__attribute__((constructor)) static void start(void) { report(NULL, 0, 0, 0, 0); }
"""


def test_under_pytorch_cudnn_is_asked_for_reasons_and_the_program_still_gets_them(cudnn):
    name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
    c10 = build("libc10.so", f"void {name}(void) {{}}")
    env = cudnn | {"LD_PRELOAD": f"{c10}:{build('libtorch.so', PYTORCH, c10)}"}
    for words in (["log-count", 2], ["log-none"]):
        expected = all_that_was_written(run(CONVOLUTIONS, *words, env=env))
        done, summary = record(CONVOLUTIONS, *words, env=env)
        assert all_that_was_written(done) == expected and "last error: [(n <= 0)" in done.stdout
    assert summary["library_log"][0]["message"].startswith("(n <= 0)")
    assert "cudnnSetCallback" not in culens("trace", "--own-calls", "out.culens").stdout


RELOADS = """
#define F(name) ((int (*)())dlsym(cudnn, "cudnn" #name))
static int messages;
static void count(int severity, void *data) { messages += data == &messages; }
int main(int words, char **word) {
    for (int round = 0; round < 5; round++) {
        void *cudnn = dlopen(word[1], RTLD_NOW), *tensor, *data, *callback;
        unsigned mask;
        if (round == 2) F(SetCallback)(2, &messages, count);
        F(CreateTensorDescriptor)(&tensor);
        F(SetTensor4dDescriptor)(tensor, 0, 0, -1, 1, 1, 1);
        F(GetCallback)(&mask, &data, &callback);
        printf("%u %d %d %d\\n", mask, data == &messages, callback == count, messages);
        dlclose(cudnn);
    }
}"""


def test_settings_outlast_a_dlclose_as_they_do_without_culens():
    command = [build("program", RELOADS), real_library("libcudnn.so.9")]
    done, summary = record(*command)
    assert done.stdout == run(*command).stdout
    assert [x["count"] for x in summary["library_log"]] == [5]


def test_the_log_of_cublas_lt_is_seen_in_a_program_that_calls_only_cublas():
    cublas = real_library("libcublas.so.13")
    source = "int cublasSetMathMode(void *, int); int main(void) { cublasSetMathMode(NULL, 0); }"
    program = build("program", source, cublas, f"-Wl,-rpath,{cublas.parent}")
    record(program, env={"CUBLASLT_LOG_LEVEL": "5"})
    assert [x["api"] for x in of_rule("debug-logging", "--all")] == ["cublasLt"]
