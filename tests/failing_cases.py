"""The real programs that fail, their corrected twins and the healthy ones, and what each is told.

A command starts with a name from PROGRAMS or with a script, from tests/gpu/workloads.
"""

import re
from dataclasses import dataclass
from pathlib import Path

WORKLOADS = Path(__file__).parent / "gpu/workloads"
NATIVE, SHARED = "-arch=native", "--cudart=shared"
# Each program's source, and its flags for nvcc.
PROGRAMS = {
    "launches": ("failing_launches.cu", NATIVE),
    "launches-shared": ("failing_launches.cu", NATIVE, SHARED),
    "launches-sm75": ("failing_launches.cu", "-gencode=arch=compute_75,code=sm_75"),
    "launches-sm75-shared": ("failing_launches.cu", "-gencode=arch=compute_75,code=sm_75", SHARED),
    "kernels": ("failing_kernels.cu", NATIVE, "-lcublas"),
    "memory": ("failing_memory.cu", NATIVE, "-lcublas"),
    "memory-shared": ("failing_memory.cu", NATIVE, SHARED, "-lcublas"),
    "captures": ("failing_captures.cu", NATIVE, "-lcublas"),
    "captures-shared": ("failing_captures.cu", NATIVE, SHARED, "-lcublas"),
    "calls": ("failing_calls.cu", NATIVE, "-lcuda"),
    "calls-shared": ("failing_calls.cu", NATIVE, SHARED, "-lcuda"),
    "healthy": ("healthy.cu", NATIVE),
    "healthy-shared": ("healthy.cu", NATIVE, SHARED),
}


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    rule: str | None = None  # None for a healthy program
    site: str = ""  # marks: the message names a line that has one of them
    words: tuple[str, ...] = ()  # patterns that the message matches
    severity: str = "error"
    also: str = ""  # marks: for each, the rest of the finding names a line that has it
    options: str = ""  # for `culens run`
    twin: str | None = "{} fixed"  # its command; None where another case has the same twin
    alone: bool = False  # it fills the device

    @property
    def program(self):
        return self.command.split()[0]

    @property
    def source(self):
        return PROGRAMS[self.program][0] if self.program in PROGRAMS else self.program

    def corrected(self):
        return Case(f"{self.name}-fixed", self.twin.format(self.command), options=self.options)


def of(rule, *rows):
    """A row is a name, a command, a site, words, and perhaps a dict of other fields."""
    cases = []
    for name, command, site, *rest in rows:
        more = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        cases.append(Case(name, command, rule, site, tuple(rest), **more))
    return cases


TORCH = "pytorch_failing.py "
NOTE, SYNC, ALONE = {"severity": "note"}, {"options": "--sync"}, {"alone": True}
NO_TWIN = {"twin": None}
INJECT = "--inject cuMemAlloc*:error=OUT_OF_MEMORY:when="

# fmt: off
FAILING = [
    *of(
        "launch-config",
        ("threads", "launches threads", "threads", "2,048", "1,024"),
        ("threads-shared", "launches-shared threads", "threads", "2,048", "1,024", NO_TWIN),
        ("grid-y", "launches grid-y", "grid-y", "70,000", "65,535"),
        ("grid-zero", "launches grid-zero", "grid-zero", "grid", r"\b0\b"),
        ("block-z", "launches block-z", "block-z", "128", "64"),
        ("registers", "launches registers", "registers", "registers", "512", "65,536"),
        ("shared", "launches shared", "shared", "shared memory"),
        ("opt-in", "launches opt-in", "opt-in", "shared memory"),
        ("bounds", "launches bounds", "bounds", "256", "128"),
        ("cluster-grid", "launches cluster-grid", "cluster", "cluster", "10", "4"),
        ("cluster-size", "launches cluster-size", "cluster", "cluster", "32"),
        ("cooperative", "launches cooperative", "cooperative", "cooperative", "4,096"),
        ("graph-node", "launches graph-node", "graph-node", "2,048", "1,024"),
        ("tuner", "launches tuner", "tuner", "registers", "tried again", NOTE),
        ("no-image", "launches-sm75 no-image", "no-image", "sm_", {"twin": "launches no-image"}),
        ("no-image-shared", "launches-sm75-shared no-image", "no-image", "sm_", NO_TWIN),
        ("torch-attention", TORCH + "attention", "attention", "65,536", "65,535"),
        ("torch-fallback", TORCH + "attention-with-fallback", "attention", "65,535",
         NOTE | NO_TWIN),
        ("torch-flash", TORCH + "flash-attention", "attention", "65,536", "65,535"),
        ("torch-flash-batch", TORCH + "flash-attention-batch", "attention", "65,536", NO_TWIN),
    ),
    *of(
        "async-fault",
        ("out-of-bounds", "kernels out-of-bounds", "out-of-bounds beside-out-of-bounds", "illegal",
         {"also": "out-of-bounds"}),
        ("out-of-bounds-sync", "kernels out-of-bounds", "out-of-bounds", "spread", "illegal", SYNC),
        ("null", "kernels null", "null", "add_bias", "illegal"),
        ("assert", "kernels assert", "assert", "take_root", "assert"),
        ("misaligned", "kernels misaligned", "misaligned", "copy_vectors", "misaligned"),
        ("cublas", "kernels cublas", "cublas", "spread", "illegal"),
        ("streams", "kernels streams", "streams", "add_bias", "illegal"),
        ("torch-embedding", TORCH + "embedding", "embedding", "assert"),
        ("torch-embedding-sync", TORCH + "embedding", "embedding", "assert", SYNC | NO_TWIN),
        ("torch-cublas", TORCH + "embedding-then-cublas", "cublas", "assert"),
        ("torch-backward", TORCH + "backward", "backward", "assert"),
    ),
    *of(
        "stale-pointer",
        ("copy-freed", "memory copy-freed", "copy-freed", "freed", {"also": "copy-freed-free"}),
        ("copy-freed-shared", "memory-shared copy-freed", "copy-freed", "freed", NO_TWIN),
        ("launch-freed", "memory launch-freed", "launch-freed", "scale", "freed",
         {"also": "launch-freed-free"}),
        ("replay-freed", "memory replay-freed", "replay-freed", "graph", "freed",
         {"also": "replay-freed-free"}),
        ("freed-async", "memory freed-async", "freed-async", "freed", {"also": "freed-async-free"}),
        ("copy-past", "memory copy-past", "copy-past", "past"),
        ("memset-past", "memory memset-past", "memset-past", "past"),
        ("leftover", "memory leftover", "leftover", "freed", NOTE | {"also": "leftover-free"}),
        ("torch-replay-freed", TORCH + "replay-freed", "replay-freed", "graph", "freed",
         {"also": "replay-freed-free"}),
    ),
    *of(
        "capture-broken",
        ("synchronize", "captures synchronize", "synchronize", "Synchronize", "capture"),
        ("capture-allocation", "captures allocation", "allocation", "MemAlloc", "capture"),
        ("captured-event", "captures captured-event", "captured-event", "event", "capture"),
        ("outside-event", "captures outside-event", "outside", "event", "capture"),
        ("wrong-thread", "captures wrong-thread", "end", "thread", "capture"),
        ("other-thread", "captures other-thread", "other-thread", "HostAlloc", "thread"),
        ("other-thread-shared", "captures-shared other-thread", "other-thread", "thread", NO_TWIN),
        ("unjoined", "captures unjoined", "unjoined end", "join"),
        ("legacy", "captures legacy", "default-stream", "stream", "capture"),
        ("torch-pinning", TORCH + "pinning-thread", "pinning", "thread", "capture"),
        ("torch-loader-capture", TORCH + "loader-in-capture", "loader-capture", "pin_memory",
         "thread", "capture"),
        ("torch-cold-capture", TORCH + "cold-capture", "cold", "cublasCreate", "capture"),
        ("torch-fft-capture", TORCH + "fft-in-capture", "fft", "Synchronize", "capture"),
        ("torch-item", TORCH + "item-in-capture", "item", "capture"),
    ),
    *of(
        "capture-missed",
        ("missed", "captures missed", "default-stream", "scale", "default stream"),
        ("missed-cublas", "captures missed-cublas", "handle", "cublasSscal", "default stream"),
        ("missed-memset", "captures missed-memset", "memset", "Memset", "default stream",
         {"severity": "warning"}),
        ("torch-missed", TORCH + "default-stream", "default-stream", "default stream"),
    ),
    *of(
        "fork-after-init",
        ("fork-shared", "calls-shared fork", "fork fork-init", "fork", {"also": "fork fork-init"}),
        ("fork-static", "calls fork", "fork", "fork", "cudaMalloc", {"also": "fork-init"}),
        ("torch-fork-query", TORCH + "fork-after-query", "fork fork-query", "fork",
         {"also": "fork fork-query"}),
        ("torch-fork-use", TORCH + "fork-after-use", "fork fork-use", "fork",
         {"also": "fork fork-use"}),
        ("torch-fork-loader", TORCH + "fork-loader", "loader-fork", "PyTorch refused",
         {"also": "loader-init loader-child"}),
        ("torch-fork-library", TORCH + "fork-after-library", "fork fork-library", "fork",
         NO_TWIN | {"also": "fork fork-library"}),
    ),
    *of(
        "out-of-memory",
        ("exhausted", "memory exhausted", "exhausted", "GiB", ALONE | {"also": "exhausted-holder"}),
        ("other-process", "memory other-process", "other-process", "other processes", ALONE),
        ("handles", "memory handles", "handles", "cublasCreate", ALONE),
        ("pinned", "memory pinned", "pinned", "1 PiB of pinned memory"),
        ("negative-size", "memory negative-size", "negative-size", "negative"),
        ("recovered", "memory recovered", "recovered", "GiB", NOTE),
        ("torch-exhausted", TORCH + "out-of-memory", "exhausted", "GiB",
         ALONE | {"also": "exhausted-holder"}),
        ("torch-expandable", TORCH + "expandable-segments", "exhausted", r"more than [\d.]+ GiB",
         ALONE | NO_TWIN | {"also": "exhausted-holder"}),
        ("torch-retry", TORCH + "allocator-retry", "retry", "GiB", ALONE | NOTE),
    ),
    *of(
        "failed-call",
        ("device", "calls-shared device", "device", "cudaSetDevice"),
        ("untimed", "calls untimed", "untimed", "EventElapsedTime"),
        ("attribute", "calls attribute", "attribute", "SetAttribute"),
        ("registered", "calls registered", "registered", "HostRegister"),
        ("callback-runtime", "calls-shared callback-runtime", "callback-runtime", "cudaFreeHost",
         "callback"),
        ("callback-driver", "calls callback-driver", "callback-driver", "cuMemFreeHost",
         "callback"),
    ),
    *of(
        "search-clobber",
        ("triton-autotune", "triton_autotune.py unreset", "autotune", "accumulate",
         NOTE | {"twin": "triton_autotune.py reset"}),
    ),
    *of(
        "leak",
        ("inject", "memory error-path", "error-path",
         {"severity": "warning", "options": INJECT + "2+2"}),
        ("inject-once", "memory error-path", "error-path", NOTE | {"options": INJECT + "4+"}),
    ),
]
# fmt: on

HEALTHY = [
    Case("healthy-torch-compile", "pytorch_healthy.py compiled"),
    Case("healthy-torch-reduce-overhead", "pytorch_healthy.py reduce-overhead"),
    Case("healthy-torch-autotuned", "pytorch_healthy.py autotuned"),
    Case("healthy-torch-libraries-in-graph", "pytorch_healthy.py libraries-in-graph"),
    Case("healthy-torch-graphs", "pytorch_healthy.py graphs"),
    Case("healthy-torch-graphs-sync", "pytorch_healthy.py graphs", options="--sync"),
    Case("healthy-torch-threads", "pytorch_healthy.py threads"),
    Case("healthy-torch-loader", "pytorch_loader.py fork"),
    Case("healthy-triton-restored", "triton_autotune.py restored"),
    Case("healthy-triton-overwrites", "triton_autotune.py overwrites"),
    Case("healthy-graphs", "healthy graphs"),
    Case("healthy-graphs-shared", "healthy-shared graphs"),
    Case("healthy-graphs-sync", "healthy graphs", options="--sync"),
    Case("healthy-capture-set-up", "captures set-up"),
    Case("healthy-threads", "healthy threads"),
    Case("healthy-stream-ordered", "healthy stream-ordered"),
    Case("healthy-helpers", "healthy-shared helpers"),
    Case("healthy-error-path", "memory error-path"),
]
CASES = [*HEALTHY, *FAILING, *(case.corrected() for case in FAILING if case.twin)]


def build_command(program, nvcc, folder=WORKLOADS):
    source, *flags = PROGRAMS[program]
    libraries = Path(nvcc).resolve().parent.parent / "lib64"
    linking = [f"-L{libraries}/stubs", f"-Xlinker=-rpath={libraries}"]
    return [nvcc, "-g", folder / source, *flags, *linking, "-o", program]


def run_command(case, python, folder=WORKLOADS):
    start = [f"./{case.program}"] if case.program in PROGRAMS else [python, folder / case.program]
    return [*start, *case.command.split()[1:]]


def marks_of(source):
    """The numbers of the lines that have each mark."""
    marks = {}
    for number, line in enumerate((WORKLOADS / source).read_text().splitlines(), 1):
        if found := re.search(r"site: ([\w-]+)$", line):
            marks.setdefault(found[1], []).append(number)
    return marks
