"""What the agent's quickest paths remember must never show in what they record."""

import json
from pathlib import Path

import pytest
import pythons
from harness import build, calls, record
from libraries import build_versioned

LAUNCHER = """
static CUfunction kernel;
void start(void) { start_cuda(); kernel = load_function("empty"); }
void launch(void) { OK(launch_one(kernel, 0, NULL)); }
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
NESTED = """
import ctypes, json, traceback
helper = ctypes.CDLL("./launcher.so", ctypes.RTLD_GLOBAL)
helper.start()
expected, callback = [], ctypes.CFUNCTYPE(None)
def here(): return [[x.name, x.lineno] for x in reversed(traceback.extract_stack()[:-1])]
def launch(): expected.append(here()); helper.launch()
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
print(json.dumps(expected))
"""


@pytest.mark.parametrize("label", pythons.SUPPORTED)
def test_launches_in_a_library_have_the_line_of_their_own_call_or_callback(label):
    build("launcher.so", LAUNCHER, "-lcuda")
    build_versioned("libcudnn.so.9", CUDNN)
    Path("script.py").write_text(NESTED)
    done, _ = record(pythons.python(label), "script.py")
    sites = [
        [[x["function"], x["line"]] for x in call["stack"] if x.get("python")]
        for call in calls("out.culens", "-k", "-e", "cuLaunchKernel")
    ]
    assert sites == json.loads(done.stdout) and len(sites) == 33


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
