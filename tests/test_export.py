"""What each format of `culens export` holds, against what the other commands say."""

import re
import resource
import signal
from collections import Counter
from pathlib import Path

import pytest
from exporting import by_frame, database, folded, timeline
from harness import (
    FIXTURES,
    LIVES,
    MIB,
    RESOURCES,
    ROOT,
    SAXPY,
    account,
    calls,
    culens,
    marked,
    record,
    report,
    run_with_recorder_stalled,
)
from profiling import TIMED, WITH_CUPTI, build_with_nvtx, profile_of, profiled

LOSSES, CLOBBER, PYTORCH = (FIXTURES / f"v1/{x}.culens" for x in ("losses", "clobber", "pytorch"))
LIBRARIES = "driver", "runtime", "cudnn", "cublas", "cublasLt"
WORK = "kernel", "copy", "memset"
SOURCE = "tests/programs/timed.c"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "mixed.culens"
    record(TIMED, "mixed", options=["--gpu-times"], path=path, env=WITH_CUPTI)
    return path


@pytest.fixture(params=["mixed", LOSSES, CLOBBER, PYTORCH], ids=lambda x: Path(x).stem)
def recording(request, mixed):
    return mixed if request.param == "mixed" else request.param


def traced(path, *filters):
    return sorted((x["start_ns"], x["duration_ns"], x["name"]) for x in calls(path, *filters))


def kernel_times(path):
    return {x["name"]: (x["count"], x["total_ns"]) for x in profile_of(path)["kernels"]}


def test_every_call_is_a_slice_of_its_own_length(recording):
    slices = timeline(recording).of(*LIBRARIES)
    assert sorted((x.start, x.duration, x.name) for x in slices) == traced(recording)


def test_the_database_has_every_call_and_the_reports_totals(recording):
    query, summary = database(recording), report(recording)
    rows = query("SELECT start_ns, ifnull(duration_ns, 0), name FROM calls")
    assert sorted(rows) == traced(recording)
    assert dict(query("SELECT name, calls FROM call_totals")) == summary["calls"]
    failed = sum(x["count"] for x in summary["failed_calls"])
    assert query("SELECT sum(failed) FROM calls") == [(failed,)]
    assert query("PRAGMA integrity_check") == [("ok",)] and not query("PRAGMA foreign_key_check")
    assert query("PRAGMA user_version") == [(1,)]


@pytest.mark.parametrize("options", [[], ["--all"], ["--leaks", "all"]], ids=str)
def test_findings_are_the_reports(options):
    files = LOSSES, CLOBBER
    findings = report(*options, *files)["findings"]
    wanted = [(x["rule"], x["severity"], x["message"], x["bytes"]) for x in findings]
    rows = database(*options, *files)("SELECT rule, severity, message, bytes FROM findings")
    assert wanted and rows == wanted
    shown = timeline(*options, *files).of("finding")
    assert sorted(x.name for x in shown) == sorted(f"{x[0]}: {x[2]}" for x in wanted)
    text = culens("report", *options, "--all", *files).stdout
    assert all(
        x.details["report"].split("\nfor an ex")[0].split("\nnote:")[0] in text for x in shown
    )


def test_a_finding_lies_at_its_call_or_else_at_the_end():
    record(RESOURCES, "free-twice")
    found = timeline("out.culens")
    (bad,), refused = found.of("finding"), found.of("driver")[-1]
    assert (bad.start, refused.details["result"]) == (refused.start, "CUDA_ERROR_INVALID_VALUE")
    assert bad.details["line"] == refused.details["line"]
    found = timeline(LOSSES)
    assert found.of("finding")[0].start >= max(x.start for x in found.of(*LIBRARIES))


def test_the_gpus_work_is_on_its_stream_with_its_facts(mixed):
    found = timeline(mixed)
    for name, wanted in kernel_times(mixed).items():
        runs = [x.duration for x in found.of("kernel") if x.name == name]
        assert (len(runs), sum(runs)) == wanted
    work = found.of(*WORK)
    assert len(work) == 131 and {x.depth for x in work} == {0}
    assert all(re.fullmatch(r"GPU 0 stream \d+", found.tracks[x.track].name) for x in work)
    first = found.of("kernel")[0].details
    assert (first["grid"], first["block"]) == ("50,1,1", "1,1,1")
    assert first["line"].endswith(f"timed.c:{marked(SOURCE, 'brief')[0]})")
    assert Counter((x.name, x.details["bytes"]) for x in found.of("copy", "memset")) == {
        ("copy pinned to device", 4 * MIB): 4,
        ("copy device to pageable", 4 * MIB): 1,
        ("memset", 4 * MIB): 1,
    }


def test_an_arrow_leads_from_each_launch_to_its_first_operation(mixed):
    found = timeline(mixed)
    launches = {flow: x for x in found.of("driver") for flow in x.flows_out}
    seen = Counter()
    for operation in found.of(*WORK):
        number = operation.details["launch"]
        launch = launches[number]
        assert launch.start < operation.start and launch.details["launch"] == number
        assert launch.details["line"] == operation.details["line"]
        assert operation.flows_in == ([] if seen[number] else [number])
        assert ("graph" in operation.details) == (launch.name == "cuGraphLaunch")
        seen[number] += 1
    assert Counter(seen.values()) == {1: 116, 3: 5}


def test_the_database_ties_work_to_its_call_and_line(mixed):
    query = database(mixed)
    totals = query("SELECT name, runs, total_ns FROM kernel_totals")
    assert {name: (runs, ns) for name, runs, ns in totals} == kernel_times(mixed)
    (brief,), (lengthy,), (replay,) = (marked(SOURCE, x) for x in ("brief", "lengthy", "replay"))
    assert query("""
        SELECT c.name, line, count(*), sum(c.kernel_id IS o.kernel_id),
               sum(json_extract(arguments, '$.gridDimX') IS grid_x)
        FROM operations o JOIN calls c ON c.id = call_id JOIN stacks s ON s.id = o.stack_id
        WHERE kind = 'kernel' GROUP BY line""") == [
        ("cuGraphLaunch", replay, 15, 0, 0),
        ("cuLaunchKernel", brief, 100, 100, 100),
        ("cuLaunchKernel", lengthy, 10, 10, 10),
    ]
    assert query("""SELECT kind, source, destination, sum(bytes), grid_x FROM operations
        WHERE kind != 'kernel' GROUP BY 1, 2""") == [
        ("copy", "device", "pageable", 4 * MIB, None),
        ("copy", "pinned", "device", 16 * MIB, None),
        ("memset", None, "device", 4 * MIB, None),
    ]


def test_real_training_has_the_profiles_kernels_each_with_its_launch():
    path = FIXTURES / "v1/timed.culens"
    query, kernels = database(path), profile_of(path)["kernels"]
    totals = query(
        "SELECT symbol, runs, total_ns FROM kernel_totals JOIN kernels ON id = kernel_id"
    )
    assert sorted(totals) == sorted((x["symbol"], x["count"], x["total_ns"]) for x in kernels)
    launchers = query("SELECT api FROM operations LEFT JOIN calls c ON c.id = call_id GROUP BY 1")
    assert launchers == [("driver",)]
    assert query("SELECT sum(duration_ns) FROM operations") == [(folded(path).total(),)]


def test_a_stack_in_the_database_is_the_reports():
    (finding,) = report(LOSSES)["findings"]
    query = database(LOSSES)
    wanted = [(x["function"], x["file"], x["line"]) for x in finding["stack"]]
    whole = query("""SELECT function, file, line FROM findings JOIN stack_frames USING (stack_id)
        JOIN frames ON frames.id = frame_id ORDER BY depth""")
    lead = query("SELECT function, file, line FROM findings JOIN stacks s ON s.id = stack_id")
    assert whole[len(finding["library_stack"]) :] == wanted and lead == wanted[:1]


def test_memory_keeps_its_peaks_and_its_holders():
    device = account(LOSSES)
    counters, query = timeline(LOSSES).counters, database(LOSSES)
    for series, column in ("total", "total"), ("allocated", "allocated"), ("tensors", "tensor"):
        peak = max(device["timeline"][series])
        assert max(counters[f"GPU 0 memory: {series}"]) == peak
        assert query(f"SELECT max({column}_bytes) FROM memory WHERE device = 0") == [(peak,)]
    peak, end = (sum(x[when]["bytes"] for x in device["sites"]) for when in ("peak", "end"))
    held = query("SELECT sum(peak_bytes), sum(end_bytes) FROM holdings WHERE device = 0")
    assert peak != end and held == [(peak, end)]
    assert by_frame(folded("--by", "bytes", LOSSES), 0)["GPU 0"] == peak
    assert by_frame(folded("--by", "bytes-at-end", LOSSES), 0)["GPU 0"] == end


def test_folded_time_is_the_gpus_where_there_is_any(mixed):
    on_gpu = folded(mixed)
    leaves = by_frame(on_gpu, -1)
    assert all(leaves[name] == ns for name, (_, ns) in kernel_times(mixed).items())
    assert on_gpu == folded("--by", "GPU-Time", mixed)
    (frames,) = (x for x in on_gpu if x[-1] == "lengthy")
    assert frames[-2] == "cuLaunchKernel" and frames[-4].startswith("main (")
    assert frames[-3].endswith(f"timed.c:{marked(SOURCE, 'lengthy')[0]})")
    for path, weight in (mixed, "host-time"), (CLOBBER, "time"):
        wanted = Counter()
        for call in calls(path):
            wanted[call["name"]] += 0 if "depth" in call else call["duration_ns"]
        assert by_frame(folded("--by", weight, path), -1) == +wanted
    done = culens("export", "--format", "folded", "--by", "gpu-time", CLOBBER, status=2)
    assert "no GPU times" in done.stderr and not done.stdout


def test_ranges_keep_their_lengths_however_they_overlap():
    body = """
        nvtxDomainHandle_t other = nvtxDomainCreateA("other");
        nvtxEventAttributes_t across = {NVTX_VERSION, sizeof across,
            .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = "across"};
        nvtxRangeId_t started[300];
        nvtxNameOsThreadA(gettid(), "trainer");
        nvtxRangePushA("outer"); nvtxDomainRangePushEx(other, &across);
        nvtxRangePushA("inner"); nvtxMarkA("mark"); RUN(1); nvtxRangePop();
        nvtxRangePop(); RUN(1); nvtxDomainRangePop(other);
        for (int i = 0; i < 300; i++) {
            started[i] = nvtxRangeStartA("started"); RUN(1);
            if (i >= 3) nvtxRangeEnd(started[i - 3]);
        }
        for (int i = 0; i < 600; i++) { nvtxRangePushA("never popped"); RUN(1); }
    """
    profiled(build_with_nvtx(body))
    found, query = timeline("out.culens"), database("out.culens")
    spans = found.of("nvtx")
    rows = query("SELECT start_ns, duration_ns, name, unfinished FROM ranges")
    assert sorted((x.start, x.duration, x.name, "result" in x.details) for x in spans) == sorted(
        rows
    )
    assert query("SELECT name, kind, domain, count(*), sum(unfinished) FROM ranges GROUP BY 1") == [
        ("across", "push", "other", 1, 0),
        ("inner", "push", "", 1, 0),
        ("mark", "mark", "", 1, 0),
        ("never popped", "push", "", 600, 600),
        ("outer", "push", "", 1, 0),
        ("started", "start", "", 300, 3),
    ]
    assert {x.name: x.depth for x in spans if x.depth} == {"inner": 1, "mark": 2}
    assert len({x.track for x in spans if x.name == "started"}) == 4
    assert [x.thread.thread_name for x in found.tracks.values() if x.thread.tid] == ["trainer"]
    assert query("SELECT name FROM threads") == [("trainer",)]


def test_endless_names_are_forgotten_and_still_right():
    count = 70_000
    body = f"""char name[20];
        for (int i = 0; i < {count}; i++) {{ sprintf(name, "step %d", i); nvtxMarkA(name); }}"""
    profiled(build_with_nvtx(body))
    found = timeline("out.culens")
    assert [x.name for x in found.of("nvtx")] == [f"step {i}" for i in range(count)]
    assert found.most_interned < count / 2


def test_names_from_the_program_stay_text():
    raw, shown = r"');DROP;--\033[2J\377\342\200\256", r"');DROP;--\x1b[2J\xff\xe2\x80\xae"
    body = f"""
        CUmodule module;
        CUdeviceptr memory;
        OK(cuModuleLoadData(&module, PTX_HEADER("8.1") ".entry k{raw.replace(")", "")}() {{}}"));
        OK(cuModuleGetFunction(&kernel, module, "k{raw.replace(")", "")}"));
        nvtxNameOsThreadA(gettid(), "{raw}\\n");
        nvtxMarkA("{raw}\\n");
        #line 7 "/a;b\\n\\033c 5.c"
        RUN(1); OK(cuMemAlloc_v2(&memory, 256));
    """
    kernel, file = "k" + shown.replace(")", ""), r"/a;b\n\x1bc 5.c"
    profiled(build_with_nvtx(body), "\033]0;title\a")
    found, query = timeline("out.culens"), database("out.culens")
    assert [x.name for x in found.of("nvtx", "kernel")] == [shown + r"\n", kernel]
    assert found.of("kernel")[0].details["line"] == f"main ({file}:7)"
    names = query("SELECT name FROM threads UNION SELECT name FROM ranges")
    assert names == [(shown + r"\n",)] and query("SELECT name FROM kernels") == [(kernel,)]
    assert query("SELECT file FROM operations JOIN stacks s ON s.id = stack_id") == [(file,)]
    (frames,) = folded("out.culens")
    wanted = f"main ({file}:7)", "cuLaunchKernel", kernel
    assert frames[-3:] == tuple(x.replace(";", r"\x3b") for x in wanted)
    for path in "out.db", "out.pftrace":
        assert not re.search(rb"\033(\[2J|c 5|\]0;)", Path(path).read_bytes())


def test_a_call_that_never_returned_has_no_end():
    record(LIVES, "die_in_call", int(signal.SIGKILL), status=-signal.SIGKILL)
    (endless,) = (x for x in timeline("out.culens").slices if x.duration is None)
    assert (endless.name, endless.details["result"]) == ("cuStreamSynchronize", "unfinished")
    query = database("out.culens")
    rows = query("SELECT name, duration_ns FROM calls WHERE result IS NULL")
    assert rows == [("cuStreamSynchronize", None)]
    assert query("SELECT ending FROM processes") == [("killed by SIGKILL",)]


@pytest.mark.parametrize(
    ("scenario", "kind", "label"),
    [
        ("profiler", "other_profiler", "another profiler"),
        ("undone", "untimed_operations", "no sound times"),
    ],
)
def test_missing_gpu_times_are_marked(scenario, kind, label):
    profiled(TIMED, scenario, 10)
    gaps = timeline("out.culens").of("gap")
    rows = database("out.culens")("SELECT kind, start_ns, ifnull(duration_ns, 0) FROM gaps")
    assert gaps and all(label in x.name for x in gaps)
    assert rows == [(kind, x.start, x.duration) for x in gaps]
    assert "lacks some GPU times" in culens("export", "-f", "folded", "out.culens").stderr


def test_a_killed_program_may_lack_its_last_gpu_times(mixed):
    body = "RUN(1); OK(cuCtxSynchronize()); kill(getpid(), SIGKILL);"
    profiled(build_with_nvtx(body, "#include <signal.h>"), status=-signal.SIGKILL)
    assert database(mixed, "out.culens")("SELECT process_id, kind FROM gaps") == [
        (2, "no_last_flush")
    ]


def test_dropped_calls_are_marked():
    run_with_recorder_stalled(100_000)
    query, dropped = database("--no-args", "out.culens"), report("out.culens")["dropped"]
    assert query("SELECT kind, sum(count) FROM gaps") == [("dropped_calls", dropped)]
    assert query("SELECT complete, dropped FROM recordings") == [(0, dropped)]


def test_a_recording_that_stopped_early_says_why():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    _, summary = record(LIVES, "calls", 100, preexec_fn=limit_files)
    ((dropped, problems),) = database("out.culens")("SELECT dropped, problems FROM recordings")
    assert dropped == summary["dropped"] > 0 and "size limit" in problems
    assert "size limit" in timeline("out.culens").of("gap")[-1].details["reason"]


def test_files_are_aligned_by_their_starts_and_equal_pids_kept_apart():
    record(SAXPY, path="early")
    record(SAXPY, path="late")
    files = "late", "early", "early"
    query = database(*files)
    (late, offset), (early, zero), _ = query("SELECT started_unix_ns, start_ns FROM recordings")
    assert (offset, zero) == (late - early, 0) and offset > 0
    wanted = [traced("late")[0][0] + offset, *[traced("early")[0][0]] * 2]
    assert query("SELECT min(start_ns) FROM calls GROUP BY process_id") == [(x,) for x in wanted]
    found = timeline(*files)
    firsts = {found.process_of(x.track): x.start for x in reversed(found.of("driver"))}
    (one,), (other,), _ = query("SELECT pid FROM processes")
    assert firsts == dict(zip([one, other, other + 10**7], wanted, strict=True))


def test_a_window_and_a_process_can_be_chosen(mixed):
    starts = [x["start_ns"] for x in calls(mixed)]
    window = "--since", f"{starts[30]}ns", "--until", f"{starts[60]}ns"
    slices = timeline(*window, "--no-args", mixed).of("driver")
    assert [x.start for x in slices] == starts[30:61]
    assert not any("arguments" in x.details for x in slices)
    assert all(
        "grid=(50,1,1)" in x.details["arguments"] for x in timeline(*window, mixed).of("driver")
    )
    record(SAXPY)
    summary = report("out.culens")
    query = database("--pid", summary["processes"][0]["pid"], mixed, "out.culens")
    assert dict(query("SELECT name, calls FROM call_totals")) == summary["calls"]
    assert not query("SELECT * FROM operations")


def test_the_manual_has_the_schema_and_its_queries_give_rows(mixed):
    manual = (ROOT / "docs/export.md").read_text()
    profiled(build_with_nvtx('nvtxRangePushA("step"); RUN(5); nvtxRangePop();'), path="nvtx")
    record(SAXPY)
    query = database(mixed, "nvtx", "out.culens", LOSSES)
    for (table,) in query("SELECT name FROM sqlite_master WHERE type != 'index'"):
        columns = [name for _, name, *_ in query(f"PRAGMA table_info({table})")]
        row = re.search(rf"^\| `{table}` \|.*?\|(.*)\|$", manual, re.M)
        assert re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", row[1])) == columns
    examples = re.search(r"```sql\n(.*?)```", manual, re.S)[1].split(";\n")[:-1]
    assert len(examples) > 3 and all(map(query, examples))
