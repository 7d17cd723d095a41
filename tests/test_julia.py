"""Julia's frames, in `trace -k`, in findings and under --host."""

import uuid
from pathlib import Path

import pytest
from harness import BUILD, ROOT, build, calls, culens, leads_to, record, report
from julias import julia
from libraries import real_cudnn

STACKS, MEMORY = (Path(f"tests/programs/julia_{name}.jl") for name in ("stacks", "memory"))
WITH_AND_WITHOUT_HOST = pytest.mark.parametrize("options", [[], ["--host"]], ids=["plain", "host"])


def record_julia(*words, env=None, **more):
    """With a depot of its own before Julia's, so that the user's is neither read nor written."""
    env = {"JULIA_DEPOT_PATH": f"{Path.cwd()}/depot:"} | (env or {})
    return record(julia(), "--startup-file=no", *words, env=env, **more)


def as_julia_has_it(stack):
    return [
        f"{x['function']}|{x['file']}|{x['line']}|{str(x.get('inlined', False)).lower()}"
        for x in stack
        if x.get("julia")
    ]


@pytest.mark.parametrize(
    ("driver", "options"), [(BUILD / "standin/libcuda.so.1", []), ("libcuda.so.1", ["--host"])]
)
def test_frames_equal_those_of_stacktrace(driver, options):
    done, _ = record_julia("--threads=2", ROOT / STACKS, driver, options=options)
    lines = (line.replace("|./", "|").split("\t") for line in done.stdout.splitlines())
    expected = {int(size): places for size, *places in lines}
    stacks = {
        call["args"]["bytesize"]: call["stack"]
        for call in calls("out.culens", "-k", "-e", "cuMemAlloc_v2")
    }
    assert len(expected) == 12
    assert {size: as_julia_has_it(stack) for size, stack in stacks.items()} == expected
    for frame in (frame for stack in stacks.values() for frame in stack):
        assert frame.get("library", False) != (frame["file"] == str(ROOT / STACKS)), frame
        assert frame["module"] or frame["function"], frame
        assert "jfptr_" not in (frame["function"] or "")


def write_package(folder, name, body):
    (folder / "src").mkdir(parents=True)
    (folder / f"src/{name}.jl").write_text(f"module {name}\n{body}\nend\n")
    identity = uuid.uuid5(uuid.NAMESPACE_OID, name)
    (folder / "Project.toml").write_text(f'name = "{name}"\nuuid = "{identity}"\n')
    return folder


def test_an_installed_package_is_a_library_and_one_under_development_is_not(tmp_path):
    installed = write_package(
        tmp_path / "depot/packages/Driver/a1B2c",
        "Driver",
        """@noinline function allocate(size)
            out = Ref{UInt64}()
            @ccall "libcuda.so.1".cuMemAlloc_v2(out::Ptr{UInt64}, size::Csize_t)::Cint
        end
        function start(context = Ref{Ptr{Cvoid}}())
            @ccall "libcuda.so.1".cuInit(0::Cuint)::Cint
            @ccall "libcuda.so.1".cuDevicePrimaryCtxRetain(context::Ptr{Ptr{Cvoid}}, 0::Cint)::Cint
            @ccall "libcuda.so.1".cuCtxSetCurrent(context[]::Ptr{Cvoid})::Cint
        end
        precompile(allocate, (Int,))""",
    )
    developed = write_package(
        tmp_path / "depot/dev/Model",
        "Model",
        """@inline layer(allocate) = allocate(64)::Cint
        train!(allocates::Vector{Any}) = (for _ in 1:40 layer(allocates[1]) end)
        precompile(train!, (Vector{Any},))""",
    )
    script = "using Driver, Model\nDriver.start()\nModel.train!(Any[Driver.allocate])\n"
    Path("main.jl").write_text(script)
    done, found = record_julia("main.jl", env={"JULIA_LOAD_PATH": f"{installed}:{developed}"})

    (leak,) = found["findings"]
    own = [x for x in leak["stack"] if not x.get("library")]
    assert [(x["function"], Path(x["file"]).name, x["line"]) for x in own] == [
        ("layer", "Model.jl", 2),
        ("train!", "Model.jl", 3),
        ("top-level scope", "main.jl", 3),
    ]
    assert leak["stack"][0] == own[0] and "/compiled/" in own[0]["module"]
    assert "under 1 library frame (Driver)" in done.stderr


@WITH_AND_WITHOUT_HOST
def test_a_healthy_program_has_no_finding(options):
    _, found = record_julia("--threads=2", ROOT / MEMORY, "healthy", 400, options=options)
    assert found["findings"] == []


@WITH_AND_WITHOUT_HOST
def test_a_queue_that_a_callback_fills_is_growth(options):
    (growth,) = record_julia(ROOT / MEMORY, "queue", 800, options=options)[1]["findings"]
    assert growth["rule"] == "growth"
    if options:
        assert leads_to(growth["stack"], MEMORY, "queue")
    else:
        assert "resident memory" in growth["message"]


def test_host_sees_a_ccall_of_malloc():
    record_julia(ROOT / MEMORY, "forget", 20, options=["--host"])
    found = report("--all", "out.culens")["findings"]
    own = [x for x in found if x["stack"] and x["stack"][0]["file"] == str(ROOT / MEMORY)]
    assert [x["count"] for x in own if leads_to(x["stack"], MEMORY, "forget")] == [20]


def test_an_unknown_version_is_not_asked_and_the_report_says_so():
    source = """
    const char *ijl_ver_string(void) { return "1.99.0"; }
    void *_U_dyn_info_list_addr(void) { static void *empty[2]; return empty; }
    int jl_getFunctionInfo_impl(void) { abort(); }
    int main(void) { dlsym(RTLD_DEFAULT, "ijl_ver_string"); start_cuda(); }"""
    done = culens("run", "-o", "out.culens", "--", build("program", source, "-lcuda"))
    assert done.stderr.count("cannot name the code that Julia 1.99.0 compiles") == 1


LOG_BUG = Path("tests/programs/log_bug.jl")


@WITH_AND_WITHOUT_HOST
def test_a_consumer_that_pops_one_message_for_each_wake_up(options):
    done, summary = record_julia(ROOT / LOG_BUG, real_cudnn(), 400, options=options)
    by_rule = {x["rule"]: x for x in summary["findings"]}
    assert sorted(x["rule"] for x in summary["findings"]) == ["debug-logging", "growth"], (
        done.stderr
    )
    log = by_rule["debug-logging"]
    assert log["count"] - 2000 < int(done.stdout) < log["count"] and log["memory_rose"]
    assert leads_to(log["stack"], LOG_BUG, "enables")
    assert not options or leads_to(by_rule["growth"]["stack"], LOG_BUG, "queues")


def test_ccalls_into_cudnn_have_their_line_and_a_drained_log_does_not_grow():
    _, summary = record_julia(ROOT / LOG_BUG, real_cudnn(), 2, "drain")
    assert [x["rule"] for x in summary["findings"]] == ["debug-logging"]
    made, described = calls("out.culens", "-k", "-e", "cudnnCreate*,cudnnSetTensor4d*")[-2:]
    assert leads_to(made["stack"], LOG_BUG, "creates") and described["args"]["c"] == 64
