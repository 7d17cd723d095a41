"""Every way to get a function, and every known way for a hook of the loader to go wrong."""

import re
import shutil
from pathlib import Path

import pytest
from harness import AGENT, BUILD, LIVES, ROOT, SAXPY, build, calls, culens, record, run

STAND_IN = BUILD / "standin/libcuda.so.1"
OPEN_DRIVER = """
#define DRIVER dlopen("libcuda.so.1", RTLD_NOW)
#define CALL(pointer, ...) ((int (*)())(pointer))(__VA_ARGS__)
static inline const char *name_of(void *pointer) {
    Dl_info info;
    return dladdr(pointer, &info) && info.dli_sname ? info.dli_sname : "?";
}
"""


def program(body, *flags, before=""):
    source = f"{OPEN_DRIVER}{before}\nint main(void) {{ int n; void *p; {body}; return 0; }}"
    return build("program", source, *flags)


def library(name, source, *flags):
    return build(name, OPEN_DRIVER + source, *flags)


def traced_calls(executable, **options):
    """Also checks that the program prints what it does without culens."""
    traced, summary = record(executable, **options)
    assert traced.stdout == run(executable, **options).stdout
    assert summary["complete"]
    return summary["calls"]


@pytest.mark.any_driver
@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-Wl,-z,now"], ["-fno-pic", "-no-pie"]])
def test_linked(flags):
    assert traced_calls(program("OK(cuInit(0))", "-lcuda", *flags)) == {"cuInit": 1}


@pytest.mark.any_driver
@pytest.mark.parametrize("version", ["GLIBC_2.2.5", "GLIBC_2.34"])
def test_dlsym_of_either_version_as_often_as_it_is_asked(version):
    body = 'for (n = 0; n < 5000; n++) OK(CALL(dlsym(DRIVER, "cuInit"), 0))'
    executable = program(body, before=f'__asm__(".symver dlsym,dlsym@{version}");')
    assert traced_calls(executable) == {"cuInit": 5000}


@pytest.mark.any_driver
def test_the_runtimes_route_through_both_kinds_of_get_proc_address():
    body = """void *first = dlsym(DRIVER, "cuGetProcAddress_v2"), *old, *new;
        OK(CALL(first, "", &p, 0, 0L, &n));
        REQUIRE(!p);
        OK(CALL(first, "cuGetProcAddress", &old, 11030, 0L, NULL));
        OK(CALL(first, "cuGetProcAddress", &new, 12000, 0L, NULL));
        OK(CALL(old, "cuInit", &p, 2000, 0L, 0xdeadL));
        OK(CALL(p, 0));
        OK(CALL(new, "cuDriverGetVersion", &p, 2020, 0L, NULL));
        OK(CALL(p, &n))"""
    expected = {"cuGetProcAddress_v2": 4, "cuGetProcAddress": 1}
    assert traced_calls(program(body)) == expected | {"cuInit": 1, "cuDriverGetVersion": 1}


@pytest.mark.any_driver
@pytest.mark.parametrize("options", [[], ["--all-calls"]])
def test_the_queries_that_have_entries_of_their_own(options):
    body = """void *state;
        OK(cuInit(0));
        OK(cuGetProcAddress_v2("cuCtxGetDevice", &p, 2000, 0, NULL));
        OK(cuGetProcAddress_v2("cuDevicePrimaryCtxGetState", &state, 7000, 0, NULL));
        REQUIRE(p == dlsym(DRIVER, "cuCtxGetDevice") && !strcmp(name_of(p), "cuCtxGetDevice"));
        REQUIRE(state == dlsym(RTLD_DEFAULT, "cuDevicePrimaryCtxGetState"));
        for (int i = 0; i < 3; i++) printf("%d\\n", CALL(p, &n));
        start_cuda();
        for (int i = 0, flags; i < 5; i++) {
            n = flags = -1;
            REQUIRE(!CALL(p, &n) && n == 0);
            REQUIRE(!CALL(state, 0, &flags, &n) && flags >= 0 && n >= 0);
        }"""
    done, summary = record(program(body, "-lcuda"), options=options)
    assert done.stdout == "201\n" * 3
    counts = summary["calls"]
    assert (counts["cuCtxGetDevice"], counts["cuDevicePrimaryCtxGetState"]) == (8, 5)
    results = [x["result"] for x in calls("out.culens", "-e", "cuCtxGetDevice")]
    assert results == ["CUDA_ERROR_INVALID_CONTEXT"] * 3 + ["CUDA_SUCCESS"] * 5 * bool(options)


@pytest.mark.any_driver
def test_a_name_means_another_function_by_version_flag_and_route():
    expected = {
        ("cuMemAlloc", 3020, 0): "cuMemAlloc_v2",
        ("cuCtxCreate", 3020, 0): "cuCtxCreate_v2",
        ("cuCtxCreate", 11040, 0): "cuCtxCreate_v3",
        ("cuCtxCreate", 12050, 0): "cuCtxCreate_v4",
        ("cuCtxSynchronize", 2000, 0): "cuCtxSynchronize",
        ("cuCtxSynchronize", 13000, 0): "cuCtxSynchronize_v2",
        ("cuLaunchKernel", 7000, 0): "cuLaunchKernel",
        ("cuLaunchKernel", 7000, 2): "cuLaunchKernel_ptsz",
        ("cuMemcpyHtoD", 7000, 2): "cuMemcpyHtoD_v2_ptds",
    }
    body = "".join(
        f'OK(cuGetProcAddress_v2("{name}", &p, {version}, {flags}, NULL)); puts(name_of(p));'
        for name, version, flags in expected
    )
    executable = program(body + 'puts(name_of(dlsym(DRIVER, "cuMemAlloc")))', "-lcuda")
    assert record(executable)[0].stdout.split() == [*expected.values(), "cuMemAlloc"]


def driver_that_hands_out(what):
    source = f"""
        int cuFutureCall(void) {{ return 42; }}
        int cuMemAlloc_v9(void) {{ return 43; }}
        static int unexported(void) {{ return 44; }}
        CUresult cuGetProcAddress(const char *name, void **out, int version, uint64_t flags) {{
            *out = {what};
            return 0;
        }}"""
    library("other/libcuda.so.1", source, "-Wl,-Bsymbolic")
    return {"LD_LIBRARY_PATH": str(Path("other").resolve())}


@pytest.mark.parametrize(
    ("given", "name", "version", "flags", "traced", "not_traced"),
    [
        ("cuFutureCall", "cuFutureCall", 14000, 0, None, "cuFutureCall"),
        ("cuMemAlloc_v9", "cuMemAlloc", 14000, 0, None, "cuMemAlloc_v9"),
        ("unexported", "cuMemAlloc", 14000, 0, None, "cuMemAlloc"),
        ("unexported", "cuCtxSynchronize", 12000, 0, "cuCtxSynchronize", None),
        ("unexported", "cuMemcpy", 4000, 2, "cuMemcpy_ptds", None),
    ],
)
def test_a_pointer_that_the_tables_do_not_know(given, name, version, flags, traced, not_traced):
    env = driver_that_hands_out(given)
    body = f"""OK(CALL(dlsym(DRIVER, "cuGetProcAddress"), "{name}", &p, {version}, {flags}L));
        REQUIRE(CALL(p, 0) > 40)"""
    done, summary = record(program(body), env=env)
    assert set(summary["calls"]) - {"cuGetProcAddress"} == {traced} - {None}
    assert summary["recordings"][0]["not_traced"] == [not_traced] * bool(not_traced)
    assert not not_traced or not_traced in done.stderr


def test_a_newer_function_from_dlsym_passes_through_and_is_listed():
    env = driver_that_hands_out("NULL")
    executable = program('REQUIRE(CALL(dlsym(DRIVER, "cuFutureCall"), 0) == 42)')
    assert record(executable, env=env)[1]["recordings"][0]["not_traced"] == ["cuFutureCall"]


def test_an_older_driver_costs_only_details():
    source = """CUresult cuInit(unsigned flags) { return 0; }
        CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction f, void **p, void **e) {
            return 0;
        }"""
    library("old/libcuda.so.1", source)
    body = "OK(cuInit(0)); OK(cuLaunchKernelEx(&(CUlaunchConfig){7}, (void *)&n, &p, NULL))"
    record(program(body, "-lcuda"), env={"LD_LIBRARY_PATH": "old"})
    launch = calls("out.culens")[-1]
    assert (launch["kernel"], launch["args"]["config"]["gridDimX"]) == (None, 7)


def test_arguments_of_every_shape_reach_the_driver():
    declarations = f"""int cuTexRefSetMipmapLevelClamp(void *, float, float);
        int cuTensorMapEncodeIm2col({",".join(["long"] * 15)});"""
    parameters = ",".join(f"long a{n}" for n in range(15))
    source = f"""{declarations}
        CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *out, CUipcMemHandle handle, unsigned flags) {{
            *out = handle.reserved[0] + handle.reserved[63] + flags;
            return 0;
        }}
        int cuTexRefSetMipmapLevelClamp(void *r, float a, float b) {{ return a * 4 + b * 40; }}
        int cuTensorMapEncodeIm2col({parameters}) {{ return a5 + a6 * 10 + a14 * 100; }}"""
    library("shapes/libcuda.so.1", source)
    body = """CUdeviceptr out;
        OK(cuIpcOpenMemHandle_v2(&out, (CUipcMemHandle){{2, [63] = 40}}, 1));
        REQUIRE(out == 43 && cuTexRefSetMipmapLevelClamp(0, 0.25, 0.5) == 21);
        n = cuTensorMapEncodeIm2col(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14);
        REQUIRE(n == 1465)"""
    executable = program(body, "shapes/libcuda.so.1", before=declarations)
    record(executable, env={"LD_LIBRARY_PATH": "shapes"})
    opened, clamped, encoded = (call["args"] for call in calls("out.culens"))
    assert (opened["pdptr"], opened["handle"]) == ("0x2b", "02" + "00" * 62 + "28")
    assert (clamped["minMipmapLevelClamp"], clamped["maxMipmapLevelClamp"]) == (0.25, 0.5)
    assert (encoded["globalAddress"], encoded["channelsPerPixel"]) == ("0x3", 8)


@pytest.mark.parametrize("name", ["plain", "cuInit"])
def test_rtld_next_is_relative_to_the_caller(name):
    define = f"""int value(void) __asm__("{name}"); int value(void)"""
    library("libfirst.so", f'{define} {{ return 1 + CALL(dlsym(RTLD_NEXT, "{name}"), 0); }}')
    library("libsecond.so", f"{define} {{ return 10; }}")
    before = f'int value(void) __asm__("{name}");'
    flags = ["-Wl,--no-as-needed", "-lfirst", "-lsecond", "-Wl,-rpath,$ORIGIN"]
    traced_calls(program("REQUIRE(value() == 11)", *flags, before=before))


def test_rtld_default_and_runpath_are_the_callers():
    library("private/deep/libhidden.so", "int x;")
    source = """int own_symbol;
        int check(void) {
            return dlsym(RTLD_DEFAULT, "own_symbol") && dlopen("libhidden.so", RTLD_NOW);
        }"""
    library("private/libplugin.so", source, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/deep")
    traced_calls(program('REQUIRE(CALL(dlsym(dlopen("private/libplugin.so", 2), "check"), 0))'))


@pytest.mark.any_driver
def test_a_local_library_that_links_the_driver():
    source = 'int go(void) { return cuInit(0) + CALL(dlsym(RTLD_DEFAULT, "cuInit"), 0); }'
    library("libplugin.so", source, "-lcuda")
    executable = program('OK(CALL(dlsym(dlopen("./libplugin.so", RTLD_NOW), "go"), 0))')
    assert traced_calls(executable) == {"cuInit": 2}


def test_other_names_and_other_libraries_are_left_alone():
    source = "int curl_init(void) { return 1; } CUresult cuInit(unsigned f) { return 7; }"
    library("libcurly.so", source, "-Wl,--hash-style=sysv")
    body = """DRIVER; void *other = dlopen("./libcurly.so", RTLD_NOW);
        REQUIRE(CALL(dlsym(other, "curl_init"), 0) == 1 && CALL(dlsym(other, "cuInit"), 0) == 7)"""
    assert traced_calls(program(body)) == {}


@pytest.mark.parametrize("name", ["libcupti.so.13", "libnvidia-ml.so.1"])
def test_nvidias_own_tools_get_real_pointers(name):
    library(name, 'int go(void) { return CALL(dlsym(DRIVER, "cuInit"), 0); }')
    assert traced_calls(program(f'OK(CALL(dlsym(dlopen("./{name}", 2), "go"), 0))')) == {}


@pytest.mark.any_driver
def test_dlerror_is_the_programs_own():
    body = """void *driver = DRIVER;
        REQUIRE(dlsym(driver, "cuInit") && !dlerror());
        REQUIRE(!dlsym(driver, "cuNoSuchCall"));
        puts(dlerror());
        REQUIRE(!dlsym(driver, "missing"));
        OK(cuDriverGetVersion(&n));
        OK(cuGetProcAddress_v2("cuMemAlloc", &p, 3020, 0, NULL));
        puts(dlerror());
        REQUIRE(dlsym(RTLD_DEFAULT, "cuInit") && !dlerror())"""
    traced_calls(program(body, "-lcuda"))


@pytest.mark.parametrize("loaded", ["", "DRIVER;"], ids=["no driver", "a local driver"])
@pytest.mark.parametrize("handle", ["RTLD_DEFAULT", "RTLD_NEXT", "dlopen(NULL, RTLD_NOW)"])
def test_the_exports_do_not_make_cuda_look_present(handle, loaded):
    body = f'{loaded} REQUIRE(!dlsym({handle}, "cuInit") && strstr(dlerror(), "cuInit"))'
    assert traced_calls(program(body)) == {}


def test_a_weak_reference_with_no_driver_gets_an_error():
    executable = program('printf("%d", cuInit ? cuInit(0) : -1)', before="#pragma weak cuInit")
    done, _ = record(executable)
    assert done.stdout == "302"
    assert "no process used CUDA" in done.stderr


@pytest.mark.parametrize(("name", "deep"), [("libcublas.so.13", False), ("libother.so", True)])
def test_deepbind_is_cleared_for_nvidias_libraries_only(name, deep):
    source = """int which(void) { return 1; }
        int go(void) { OK(CALL(dlsym(DRIVER, "cuInit"), 0)); return which(); }"""
    library(name, source)
    body = f'printf("%d", CALL(dlsym(dlopen("./{name}", RTLD_LAZY | RTLD_DEEPBIND), "go"), 0))'
    done, summary = record(program(body, before="int which(void) { return 0; }"))
    assert (done.stdout, summary["calls"]) == (("1", {}) if deep else ("0", {"cuInit": 1}))


@pytest.mark.any_driver
def test_calls_while_a_library_loads_and_after_exit_has_begun():
    source = """
        static void call(void) { int n; CALL(dlsym(DRIVER, "cuDriverGetVersion"), &n); }
        __attribute__((constructor)) static void early(void) { call(); }
        __attribute__((destructor)) static void late(void) { call(); call(); }"""
    library("libneeded.so", source)
    executable = program("", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-lneeded")
    assert traced_calls(executable) == {"cuDriverGetVersion": 3}


def test_one_thread_calls_while_another_is_inside_the_loader():
    source = """#include <pthread.h>
        static void *call(void *function) { return (void *)(long)CALL(function, 0); }
        __attribute__((constructor)) static void early(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, call, dlsym(DRIVER, "cuInit"));
            pthread_join(thread, NULL);
        }"""
    library("libplugin.so", source, "-pthread")
    assert traced_calls(program('REQUIRE(dlopen("./libplugin.so", RTLD_NOW))')) == {"cuInit": 1}


@pytest.mark.parametrize(
    "name, call",
    [
        ("cuLaunchKernel", "launch_one(p, NULL, NULL)"),
        ("cuLaunchKernelEx", "cuLaunchKernelEx(&(CUlaunchConfig){0}, p, NULL, NULL)"),
        ("cuDriverGetVersion", "cuDriverGetVersion(&n)"),
        ("cuMemsetD8Async", "cuMemsetD8Async(0, 0, 0, NULL)"),
        ("cuCtxSynchronize", "cuCtxSynchronize()"),
    ],
)
def test_a_child_that_was_forked_inside_a_call_returns_from_it(name, call):
    forks = f'int n, forks() asm("{name}"); int forks() {{ if (++n == 50) fork(); return 0; }}'
    body = f"""int parent = getpid();
        start_cuda();
        p = load_function("empty");
        for (int i = 0; i < 50; i++) OK({call});
        REQUIRE(getpid() != parent || (wait(&n) > 0 && n == 0))"""
    executable = program(body, "-lcuda", before="#include <sys/wait.h>")
    env = {"LD_PRELOAD": str(library("libforks.so", forks))}
    assert record(executable, env=env)[1]["calls"][name] == 50


def test_a_child_that_was_forked_while_another_thread_walked_the_libraries():
    before = """#include <link.h>
        #include <pthread.h>
        #include <sys/wait.h>
        static _Atomic int inside;
        static int stay(struct dl_phdr_info *info, size_t size, void *unused) {
            for (inside = 1; inside;) usleep(1000);
            return 1;
        }
        static void *walk(void *unused) { return (void *)(long)dl_iterate_phdr(stay, NULL); }"""
    body = """pthread_t thread;
        p = DRIVER;
        pthread_create(&thread, NULL, walk, NULL);
        while (!inside) usleep(1000);
        if (!fork()) {
            alarm(20);
            _exit(cuDriverGetVersion(&n) || CALL(dlsym(p, "cuInit"), 0) || dlclose(p));
        }
        inside = 0;
        REQUIRE(wait(&n) > 0 && n == 0)"""
    executable = program(body, "-lcuda", "-pthread", before=before)
    assert traced_calls(executable) == {"cuDriverGetVersion": 1, "cuInit": 1}


def test_quick_queries_that_are_recorded_never_look_like_one_that_blocks():
    source = "CUresult cuDeviceGet(CUdevice *device, int n) { usleep(200); return 101; }"
    library("slow/libcuda.so.1", source)
    executable = program("for (int i = 0; i < 2000; i++) cuDeviceGet(&n, 0)", "-lcuda")
    env = {"LD_LIBRARY_PATH": "slow", "CULENS_LOG_LEVEL": "error"}
    assert record(executable, env=env)[1]["calls"] == {"cuDeviceGet": 2000}
    # A call can really block, when it loses its core; but then for as long as that takes to see.
    lines = culens("trace", "out.culens").stdout.splitlines()
    times = [float(line.split()[0]) for line in lines]
    for at, line in enumerate(lines):
        assert "not recorded" not in line or times[at] - times[at - 2] > 0.04


@pytest.mark.any_driver
def test_the_driver_is_not_loaded_before_the_program_loads_it():
    traced_calls(program('REQUIRE(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD))'))


def test_two_drivers_each_get_their_own_calls_whatever_their_files_are_called():
    shutil.copy(STAND_IN, "bundled.so")
    body = """void *first = DRIVER, *second = dlopen("./bundled.so", RTLD_NOW);
        OK(CALL(dlsym(second, "cuInit"), 0));
        OK(CALL(dlsym(second, "cuDeviceGetCount"), &n));
        REQUIRE(CALL(dlsym(first, "cuDeviceGetCount"), &n) == CUDA_ERROR_NOT_INITIALIZED)"""
    assert traced_calls(program(body)) == {"cuInit": 1, "cuDeviceGetCount": 2}


def test_a_driver_that_is_unloaded_and_comes_back_elsewhere():
    body = """for (int i = 0; i < 3; i++) {
            void *driver = DRIVER;
            Dl_info info;
            OK(CALL(dlsym(driver, "cuDriverGetVersion"), &n));
            REQUIRE(dladdr(dlsym(driver, "culens_stand_in"), &info) && !dlclose(driver));
            REQUIRE(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
            mmap(info.dli_fbase, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        }"""
    executable = program(body, before="#include <sys/mman.h>")
    assert traced_calls(executable) == {"cuDriverGetVersion": 3}


def test_export_tables_pass_through_untouched():
    body = """const void *table; Dl_info info;
        OK(cuGetExportTable(&table, "0123456789abcdef"));
        REQUIRE(dladdr(table, &info) && strstr(info.dli_fname, "libcuda.so"))"""
    assert traced_calls(program(body, "-lcuda")) == {"cuGetExportTable": 1}


@pytest.mark.any_driver
@pytest.mark.parametrize("handle", ["RTLD_NEXT", "DRIVER"])
def test_the_users_own_preload_still_works_and_calls_count_once(handle):
    source = f"""CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size) {{
            puts("seen by the user's preload");
            return CALL(dlsym({handle}, "cuMemAlloc_v2"), out, size);
        }}"""
    env = {"LD_PRELOAD": str(library("libmine.so", source))}
    assert traced_calls(SAXPY, env=env)["cuMemAlloc_v2"] == 2
    assert run(SAXPY, env=env).stdout.count("user's preload") == 2


def test_a_program_built_with_address_sanitizer():
    executable = program('OK(CALL(dlsym(DRIVER, "cuInit"), 0))', "-fsanitize=address")
    assert traced_calls(executable, env={"ASAN_OPTIONS": "detect_leaks=0"}) == {"cuInit": 1}


def test_culens_under_culens():
    inner = [BUILD / "bin/culens", "run", "-o", "inner.culens", "--", LIVES, "calls", 5]
    assert record(*inner)[1]["calls"] == {}
    assert culens("trace", "-e", "cuCtxSetCurrent", "inner.culens").stdout.count("\n") == 6


def test_the_agent_without_a_recorder_only_passes_calls_on():
    assert run(SAXPY, env={"LD_PRELOAD": str(AGENT)}).stdout == run(SAXPY).stdout


def test_the_agent_needs_only_libc_and_exports_only_what_it_intercepts():
    dynamic = run("readelf", "-d", AGENT).stdout.splitlines()
    needed = {line.split("[")[1].split(".")[0] for line in dynamic if "NEEDED" in line}
    assert needed <= {"libc", "libdl", "libpthread", "ld-linux-x86-64"}

    def exports(path):
        return set(run("nm", "-D", "--defined-only", "--format=just-symbols", path).stdout.split())

    loader = {"dlsym", "dlopen", "dlclose", "_exit", "_Exit"}
    pytorch = {"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"}
    pytorch |= {"_ZN5torch5utils21is_device_in_bad_forkEN3c1010DeviceTypeE"}
    profilers = {"cuptiSubscribe", "cuptiSubscribe_v2", "cuptiActivityEnable", "cuptiFinalize"}
    profilers |= {"cuptiActivityRegisterCallbacks", "cuptiActivityRegisterTimestampCallback"}
    profilers |= {"InitializeInjectionNvtx2"}
    tables = (ROOT / "api/generated/functions.h").read_text()
    traced = set(re.findall(r"X\(\d+, (\w+), (?:narrow|wide|none)", tables))
    versions = set(
        re.findall(r"^(\S+) \{", (ROOT / "api/generated/versions.map").read_text(), re.M)
    )
    assert exports(STAND_IN) - {"culens_stand_in", "stand_in_tool"} < traced
    asked = set(re.findall(r"culens_agent_\w+", (ROOT / "src/agent/program_api.h").read_text()))
    wanted = traced | versions | loader | pytorch | profilers | asked
    assert {x.split("@")[0] for x in exports(AGENT)} == wanted
