"""cuGetProcAddress on the real driver, for every function at every version that matters."""

import re

import pytest
from harness import AGENT, BUILD, ROOT, build, record, run

pytestmark = pytest.mark.any_driver

# Prints the name of the export that each lookup gives.
LOOKUPS = r"""
int main(void) {
    char name[100];
    int version, flags;
    while (scanf("%99s %d %d", name, &version, &flags) == 3) {
        void *pointer = NULL;
        Dl_info info = {0};
        cuGetProcAddress_v2(name, &pointer, version, flags, NULL);
        if (pointer && dladdr(pointer, &info))
            printf("%s %d %d %s %s\n", name, version, flags, info.dli_sname, info.dli_fname);
    }
}
"""


def test_each_lookup_gets_the_stub_of_the_function_that_the_driver_chose():
    tables = (ROOT / "api/generated/functions.h").read_text()
    bases = {re.sub(r"_.*", "", name) for name in re.findall(r"X\(\d+, (cu[A-Z]\w+),", tables)}
    versions = [2000, 3020, 4000, 7000, 10010, 11000, 11030, 12000, 12030, 12050, 12080, 13000]
    requests = "".join(f"{b} {v} {f}\n" for b in sorted(bases) for v in versions for f in (0, 2))
    program = build("lookups", LOOKUPS, f"-L{BUILD}/standin", "-lcuda")
    bare = [line.split() for line in run(program, input=requests).stdout.splitlines()]
    traced, summary = record(program, input=requests)
    wrapped = [line.split() for line in traced.stdout.splitlines()]
    assert len(bare) > 4000
    assert [line[:4] for line in wrapped] == [line[:4] for line in bare]
    assert {line[4] for line in wrapped} == {str(AGENT)}
    assert summary["recordings"][0]["not_traced"] == []
