"""Makes the pages of `culens report --html`, and the programs that they are of."""

import json
import re
from pathlib import Path

from harness import FIXTURES, build, culens

LOSSES, PARAMS, LEAKS = (FIXTURES / f"v1/{name}.culens" for name in ("losses", "params", "leaks"))
# The stand-in driver takes any name without a blank or a parenthesis.
HOSTILE = [
    "</script><script>window.taken=1</script>",
    "<img/src=x/onerror=window.taken=1>",
    "<!--<script>",
    "\"'`${taken=1}&amp;\\",
    "{/*data*/}@PAGE_SCRIPT@",
    "__proto__",
]
LAUNCH_NAMED = r"""
static void launch_named(const char *name, int times) {
    static char ptx[30000];
    CUfunction function;
    CUmodule module;
    sprintf(ptx, PTX_HEADER("8.1") ".entry %s(.param .u8 a, .param .u64 b) { ret; }", name);
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&function, module, name));
    while (times--)
        OK(launch_one(function, NULL, (void *[]){&(char){0}, &(long){0}}));
    OK(cuCtxSynchronize());
    OK(cuModuleUnload(module));
}
"""


def page_of(*words, **options):
    culens("report", "--html", "-o", "page.html", *words, **options)
    return Path("page.html").resolve()


def data_in(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])


def data_of(*words, **options):
    return data_in(page_of(*words, **options))


def lead_of(data, stack):
    return data["frames"][stack["frames"][stack["lead"]]]


def levels(pairs, slices):
    """A number for each slice."""
    values = [0] * slices
    for start, value in zip(pairs[::2], pairs[1::2], strict=True):
        values[start:] = [value] * (slices - start)
    return values


def in_c(text):
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode(errors="surrogateescape")) + '"'


def leak_at(path, line):
    """A statement that leaks, and that debug information puts at that line."""
    return f"""for (int i = 0; i < 30; i++) {{
        #line {line} {in_c(str(path))}
        OK(cuMemAlloc_v2(&block, 4096));
        OK(launch_one(empty, NULL, NULL));
    }}
    """


def record_program(body, *words, options=(), **more):
    """The body has `block`, the kernel `empty`, and launch_named."""
    source = f"""{LAUNCH_NAMED}
        int main(void) {{
            CUdeviceptr block;
            start_cuda();
            CUfunction empty = load_function("empty");
            {body}
        }}"""
    program = build("program", source, "-g", "-lcuda")
    culens("run", "-o", "out.culens", *options, "--", program, *words, **more)
    return "out.culens"


def record_crowd(sites, kernels, name_length, **more):
    """Each site leaks, and each kernel's name is mostly of what grows in a page."""
    leaks = "cuMemAlloc_v2(&block, 256 + __LINE__);\n" * sites
    body = f"""
        static char name[{name_length + 20}];
        memset(name, '<', {name_length});
        for (int i = 0; i < {kernels}; i++) {{
            sprintf(name + {name_length}, "%d", i);
            launch_named(name, 1);
        }}
        for (int round = 0; round < 12; round++) {{
            {leaks}
            OK(launch_one(empty, NULL, NULL));
        }}"""
    return record_program(body, **more)
