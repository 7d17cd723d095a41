"""Marks and questions in Julia, and workers like Pluto's."""

import shutil
import uuid
from pathlib import Path

from harness import ROOT, culens, memory, record
from julias import julia

PROGRAMS = ROOT / "tests/programs"


def record_julia(*words, **variables):
    env = {"JULIA_DEPOT_PATH": f"{Path.cwd()}/depot:", **variables}
    return record(julia(), "--startup-file=no", *words, env=env)


def test_julia_gets_findings_as_objects_and_bids_farewell_before_its_finalizers():
    done, summary = record_julia(
        PROGRAMS / "julia_asking.jl", JULIA_LOAD_PATH=f"{ROOT}/bindings/julia:@stdlib"
    )
    assert done.stdout == "done\n"
    assert summary["calls"]["cuMemFree_v2"] == 3
    assert "4 KiB" in culens("memory", "--between", "époque 3", "époque 4", "out.culens").stdout


def test_a_leak_in_a_workers_cell_leads_with_that_cell():
    worker = Path("depot/packages/Malt/a1B2c/src/worker.jl").resolve()
    worker.parent.mkdir(parents=True)
    shutil.copy(PROGRAMS / "pluto_worker.jl", worker)
    notebook = Path("notebook.jl").resolve()
    done, summary = record_julia(PROGRAMS / "pluto_server.jl", worker, notebook)

    def own_places(stack):
        return [(x["file"], x["line"]) for x in stack if not x.get("library")]

    def cell(number):
        return f"{notebook}#==#{uuid.UUID(int=number)}"

    assert done.stdout == "InterruptException\n"
    exited, terminated = summary["processes"]
    leak, indirect = (x for x in summary["findings"] if exited["pid"] in x["pids"])
    assert own_places(indirect["stack"]) == [(cell(6), 1), (cell(7), 2)]
    assert (leak["rule"], leak["bytes"]) == ("leak", 40 * 4096)
    assert own_places(leak["stack"][:1]) == own_places(leak["stack"]) == [(cell(3), 3)]
    assert f"{cell(3)}:3" in done.stderr
    (account,) = (
        x
        for x in memory("out.culens")["accounts"]
        if (x["pid"], x["device"]) == (terminated["pid"], 0)
    )
    (site,) = (x for x in account["sites"] if x["call"] == "cuMemAlloc_v2")
    assert site["end"]["bytes"] == 40 * 512 and own_places(site["stack"]) == [(cell(5), 3)]
