"""What the agent's quickest paths remember must never show in what they record."""

import json
from pathlib import Path

import pytest
import pythons
from harness import build, calls, record
from libraries import build_versioned

LAUNCHER = """
#include <pthread.h>
static CUcontext context;
static CUfunction kernel;
static pthread_key_t key;
void make_key(void) { REQUIRE(!pthread_key_create(&key, NULL)); }
__attribute__((constructor)) static void load(void) { if (getenv("KEY_FIRST")) make_key(); }
void keep(void *state) { pthread_setspecific(key, state); }
void start(void) { context = start_cuda(); kernel = load_function("empty"); }
void launch(void) { OK(launch_one(kernel, 0, NULL)); }
static void *visit(void *back) {
    OK(cuCtxSetCurrent(context));
    for (int i = 0; i < 5; i++) { ((void (*)(void))back)(); launch(); }
    return NULL; }
void visit_from_a_thread(void *back) {
    pthread_t thread; pthread_create(&thread, NULL, visit, back); pthread_join(thread, NULL); }
"""
CUDNN = """
void launch(void);
int cudnnBackendExecute(void *handle, void (*back)(void)) {
    launch(); if (back) back(); launch(); return 0; }
int cudnnCreateTensorDescriptor(long *made) { *made = 64; return 0; }
int cudnnSetTensorNdDescriptor() { return 0; }
int cudnnDestroyTensorDescriptor() { return 0; }
void cudnnGetErrorString() {}
void cudnnGetLastErrorString() {}"""
PRELUDE = """
import ctypes, json, os, traceback
helper = ctypes.CDLL("./launcher.so", ctypes.RTLD_GLOBAL)
helper.start()
expected, callback = [], ctypes.CFUNCTYPE(None)
def here(): return [[x.name, x.lineno] for x in reversed(traceback.extract_stack()[:-1])]
def launch(): expected.append(here()); helper.launch()
"""
NESTED = """
cudnn = ctypes.CDLL("./libcudnn.so.9")
def execute(back):
    at = here(); expected.append(at); cudnn.cudnnBackendExecute(0, back, 0); expected.append(at)
def called_back():
    launch()
    execute(None)
    launch()
for _ in range(3):
    execute(None)
    execute(None)
    launch()
    execute(callback(called_back))
"""
VISITED = """
ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
if not os.environ.get("KEY_FIRST"): helper.make_key()
def visitor():
    helper.keep(ctypes.c_void_p(ctypes.pythonapi.PyThreadState_Get()))
    launch()
    launch()
    expected.append([])
helper.visit_from_a_thread(callback(visitor))
"""


def check_sites(label, script, count, env=None):
    Path("script.py").write_text(f"{PRELUDE}{script}print(json.dumps(expected))")
    done, _ = record(pythons.python(label), "script.py", env=env)
    sites = [
        [[x["function"], x["line"]] for x in call["stack"] if x.get("python")]
        for call in calls("out.culens", "-k", "-e", "cuLaunchKernel")
    ]
    assert sites == json.loads(done.stdout) and len(sites) == count


@pytest.mark.parametrize("label", pythons.SUPPORTED)
def test_launches_in_a_library_have_the_line_of_their_own_call_or_callback(label):
    build("launcher.so", LAUNCHER, "-lcuda", "-pthread")
    build_versioned("libcudnn.so.9", CUDNN)
    check_sites(label, NESTED, 33)


@pytest.mark.parametrize("first", [{}, {"KEY_FIRST": "1"}], ids=["later", "earlier"])
@pytest.mark.parametrize("label", pythons.SUPPORTED)
def test_a_freed_thread_state_is_not_read_though_another_key_still_holds_it(label, first):
    launcher = build("launcher.so", LAUNCHER, "-lcuda", "-pthread")
    spoiled = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    preload = {"LD_PRELOAD": str(launcher)} if first else {}
    check_sites(label, VISITED, 15, spoiled | first | preload)


def test_arrays_of_every_length_come_back_whole():
    source = """
        #include "tests/programs/convolutions.h"
        int main(void) {
            for (int step = 0; step < 1200; step++) {
                cudnnTensorDescriptor_t tensor;
                int dims[20], strides[20];
                for (int i = 0; i < 20; i++) dims[i] = step + i, strides[i] = step * i;
                CHECK(cudnnCreateTensorDescriptor(&tensor));
                CHECK(cudnnSetTensorNdDescriptor(tensor, 0, 1 + step % 20, dims, strides));
                CHECK(cudnnDestroyTensorDescriptor(tensor));
            } }"""
    library = build_versioned("libcudnn.so.9", CUDNN + "\nvoid launch(void) {}")
    record(build("program", source, library, "-Wl,-rpath,$ORIGIN"))
    found = [x["args"] for x in calls("out.culens", "-e", "cudnnSetTensorNdDescriptor")]
    assert [(x["dimA"], x["strideA"]) for x in found] == [
        ([step + i for i in range(1 + step % 20)], [step * i for i in range(1 + step % 20)])
        for step in range(1200)
    ]
