"""Compares culens's counts with CUPTI's, between the two markers of a workload."""

import re
from collections import Counter
from pathlib import Path

from harness import calls, events

MARKER = "cuDeviceGetTexture1DLinearMaxWidth"
# Programs call this and culens counts it, but the driver never tells CUPTI.
UNREPORTED = "cuGetExportTable"
# CUPTI knows nothing of the libraries' functions.
DRIVERS = re.compile("cu[A-Z]")


def counts_between_markers(recording, *options):
    begin, end = (call["start_ns"] for call in calls(recording, "-e", MARKER))
    window = ["--since", f"{begin}ns", "--until", f"{end}ns", "-e", f"!{MARKER}"]
    rows = events(recording, "-c", *window, *options)
    return Counter({x["name"]: x["calls"] for x in rows if DRIVERS.match(x["name"])})


def assert_counts_equal_cuptis(recording, cupti_file):
    cupti = Counter()
    for line in Path(cupti_file).read_text().splitlines():
        name, count = line.split()
        cupti[name] += int(count)
    programs = counts_between_markers(recording)
    agents = counts_between_markers(recording, "--own-calls") - programs
    cupti.subtract(agents)
    assert not cupti[UNREPORTED]
    cupti[UNREPORTED] = programs[UNREPORTED]
    different = {n: (programs[n], cupti[n]) for n in {*programs, *cupti} if programs[n] != cupti[n]}
    assert not different, f"culens's count and CUPTI's: {different}"
    return programs
