"""Finding a CUPTI, doing without one, and leaving it to the program's own profiler."""

import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, build, record, run
from profiling import STAND_IN_CUPTI, TIMED, WITH_CUPTI, nvidia_headers, profiled

STAND_IN_FOLDER = f"-L{STAND_IN_CUPTI.parent}"
LAUNCH = 'OK(launch_one(load_function("empty"), NULL, NULL)); OK(cuCtxSynchronize());'
NO_HINTS = dict.fromkeys(
    ["CULENS_CUPTI", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"], ""
)


def plant(folder, name="libcupti.so.13"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    return shutil.copy(STAND_IN_CUPTI, Path(folder, name).resolve())


def cupti_used(*flags, before="", env=None):
    """Runs a program that says which file it has mapped."""
    body = f"""int main(void) {{
        char command[99];
        {before} start_cuda(); {LAUNCH}
        sprintf(command, "grep -o '/.*libcupti.*' /proc/%d/maps | sort -u", getpid());
        return system(command);
    }}"""
    done, profile = profiled(build("program", body, "-lcuda", *flags), env=NO_HINTS | (env or {}))
    assert profile["kernel_count"] == 1
    return Path(done.stdout.strip())


def test_the_one_that_the_process_has_comes_first():
    own = plant("own")
    before = f'REQUIRE(dlopen("{own}", RTLD_NOW));'
    assert cupti_used(before=before, env=WITH_CUPTI) == own


@pytest.mark.parametrize("package", ["cu13", "cuda_cupti"])
def test_pips_is_found_from_any_loaded_package(package):
    packages = Path("a [b]*/site-packages").resolve()
    extension = build(packages / "anything/libextension.so", "")
    plant(packages / "nvidia/too_new/lib", "libcupti.so.14")
    wanted = plant(packages / f"nvidia/{package}/lib")
    assert cupti_used(before=f'REQUIRE(dlopen("{extension}", RTLD_NOW));') == wanted


def test_the_toolkits_is_found_beside_the_runtime():
    runtime = build("toolkit/lib64/libcudart.so.13", "")
    wanted = plant("toolkit/extras/CUPTI/lib64")
    assert cupti_used(before=f'REQUIRE(dlopen("{runtime}", RTLD_NOW));') == wanted


def test_the_loaders_path_is_searched():
    wanted = plant("somewhere")
    assert cupti_used(env={"LD_LIBRARY_PATH": f"{BUILD}/standin:{wanted.parent}"}) == wanted


@pytest.mark.parametrize(
    ("variable", "value", "folder"),
    [
        ("VIRTUAL_ENV", "{}", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("CUDA_HOME", "{}/", "extras/CUPTI/lib64"),
        ("PATH", "{}/bin/:/usr/bin:/bin", "lib/python3.9/dist-packages/nvidia/cuda_cupti/lib"),
    ],
)
def test_a_prefix_is_searched(variable, value, folder):
    wanted = plant(f"prefix/{folder}")
    assert cupti_used(env={variable: value.format(Path("prefix").resolve())}) == wanted


def test_on_the_stand_in_driver_a_real_one_is_passed_over():
    real = nvidia_headers("cupti.h").parent / "lib"
    assert cupti_used(env={"LD_LIBRARY_PATH": f"{BUILD}/standin:{real}"}) == STAND_IN_CUPTI


def test_the_last_flush_comes_before_the_exit_handlers_of_one_that_was_loaded_late():
    source = """#include <signal.h>
        #include "standin/cupti/cupti.c"
        static void leave(void) { raise(SIGKILL); }
        __attribute__((constructor)) static void arrive(void) { atexit(leave); }"""
    env = {"CULENS_CUPTI": str(build("libcupti.so.13", source, "-Wl,-Bsymbolic", "-lcuda"))}
    _, profile = profiled(TIMED, "host", 80, options=["--delay", 0.4], env=env, status=-9)
    assert profile["kernel_count"] and not profile["processes"][0]["cut_short"]


def test_lookups_in_two_copies_each_get_their_own():
    for version in (12, 13):
        build(f"libcupti.so.{version}", f"int cuptiFinalize(void) {{ return {version}; }}")
    body = """int main(void) {
        int (*old)(void) = dlsym(dlopen("./libcupti.so.12", RTLD_NOW), "cuptiFinalize");
        int (*new)(void) = dlsym(dlopen("./libcupti.so.13", RTLD_NOW), "cuptiFinalize");
        printf("%d %d", old(), new());
    }"""
    assert profiled(build("program", body))[0].stdout == "12 13"


@pytest.mark.any_driver
@pytest.mark.parametrize("library", ["/no/such/libcupti.so", "libm.so.6"])
def test_without_one_the_hosts_times_come_with_what_to_install(library):
    done, profile = profiled(TIMED, "mixed", env={"CULENS_CUPTI": library})
    assert done.stdout == "done\n" and "pip install nvidia-cuda-cupti" in done.stderr
    assert "Lines that block" in done.stderr and "Kernels" not in done.stderr
    assert profile["calls"] and not profile["processes"][0]["gpu_times"]


def test_a_tool_that_came_first_keeps_it():
    done, profile = profiled(TIMED, "mixed", env={"CULENS_STAND_IN_CUPTI_IS_TAKEN": "1"})
    assert "another tool has CUPTI" in done.stderr and not profile["operations"]


@pytest.mark.any_driver
@pytest.mark.parametrize("launches_before", [0, 300])
def test_a_profiler_that_looks_it_up_gets_all_its_kernels_on_its_own_clock(launches_before):
    done, profile = profiled(TIMED, "profiler", launches_before)
    assert done.stdout == "20 20\n" and profile["kernel_count"] == launches_before
    (gap,) = profile["processes"][0]["gaps"]
    assert gap["start_ns"] < gap["end_ns"] and "another profiler had CUPTI" in done.stderr


@pytest.mark.parametrize("where", ["program", "local library"])
def test_a_profiler_that_links_to_it_may_subscribe(where):
    profiler = """int cuptiSubscribe(void **, void *, void *);
        static void ignore(void) {}
        int subscribe(void) { return cuptiSubscribe(&(void *){0}, ignore, NULL); }"""
    linking = [STAND_IN_FOLDER, "-lcupti", f"-Wl,-rpath,{STAND_IN_CUPTI.parent}"]
    main = f"int main(void) {{ start_cuda(); {LAUNCH} OK(subscribe()); {LAUNCH} }}"
    if where == "program":
        program = build("program", profiler + main, "-lcuda", *linking)
    else:
        library = build("libprofiler.so", profiler, *linking)
        found = f'((int (*)(void))dlsym(dlopen("{library}", RTLD_NOW), "subscribe"))'
        program = build("program", f"#define subscribe {found}\n{main}", "-lcuda")
    _, profile = profiled(program)
    assert profile["kernel_count"] == 1 and profile["processes"][0]["gaps"]
    record(program)


@pytest.mark.parametrize("handle", ["RTLD_DEFAULT", "RTLD_NEXT", "dlopen(NULL, RTLD_NOW)"])
def test_the_exports_do_not_make_cupti_look_present(handle):
    body = f'int main(void) {{ REQUIRE(!dlsym({handle}, "cuptiSubscribe") && dlerror()); }}'
    done, _ = record(build("program", body))
    assert "no process used CUDA" in done.stderr


def test_the_layouts_are_those_of_nvidias_headers():
    kernel = "registers=registersPerThread start end device=deviceId stream=streamId grid=gridX "
    kernel += "block=blockX static_shared=staticSharedMemory dynamic_shared=dynamicSharedMemory "
    kernel += "correlation=correlationId name graph=graphId"
    transfer = "bytes start end device=deviceId stream=streamId "
    local = transfer + "local.correlation=correlationId local.graph=graphId "
    ends = "from=srcKind to=dstKind "
    peer = transfer + ends + "peer.correlation=correlationId peer.graph=graphId"
    layouts = [
        ("kernel", "ActivityKernel9", kernel),
        ("kernel", "ActivityKernel10", kernel),
        ("transfer", "ActivityMemcpy5", local + ends),
        ("transfer", "ActivityMemcpy6", local + ends),
        ("transfer", "ActivityMemset4", local + "local.memory=memoryKind"),
        ("transfer", "ActivityMemcpyPtoP4", peer),
        ("call", "CallbackData", "site=callbackSite correlation=correlationId"),
    ]
    facts = [
        f"offsetof(struct cupti_{ours}, {field.split('=')[0]}) == "
        f"offsetof(CUpti_{theirs}, {field.split('=')[-1]})"
        for ours, theirs, fields in layouts
        for field in fields.split()
    ]
    facts += [
        f"(int){ours} == (int)CUPTI_{theirs}"
        for ours, theirs in {
            "CUPTI_KERNEL": "ACTIVITY_KIND_CONCURRENT_KERNEL",
            "CUPTI_COPY": "ACTIVITY_KIND_MEMCPY",
            "CUPTI_MEMSET": "ACTIVITY_KIND_MEMSET",
            "CUPTI_PEER_COPY": "ACTIVITY_KIND_MEMCPY2",
            "CUPTI_DOMAIN_DRIVER": "CB_DOMAIN_DRIVER_API",
            "CUPTI_FLUSH_FORCED": "ACTIVITY_FLAG_FLUSH_FORCED",
            "CUPTI_HAS_SUBSCRIBER": "ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED",
            "MEMORY_PAGEABLE": "ACTIVITY_MEMORY_KIND_PAGEABLE",
            "MEMORY_MANAGED_STATIC": "ACTIVITY_MEMORY_KIND_MANAGED_STATIC",
        }.items()
    ]
    includes = ["cupti_activity.h", "agent/cupti_api.h", "format/record.h"]
    source = "".join(f"#include <{x}>\n" for x in includes)
    source += "".join(f'_Static_assert({x}, "");\n' for x in facts)
    folders = [ROOT, ROOT / "src", *map(nvidia_headers, [includes[0], "crt/host_defines.h"])]
    run("cc", "-fsyntax-only", *(f"-I{x}" for x in folders), "-xc", "-", input=source)
