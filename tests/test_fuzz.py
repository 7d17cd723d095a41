"""The fuzz targets, as an ordinary build has them: they replay files. `make fuzz` fuzzes."""

import json
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run

from fuzz.seeding import SAMPLES, least_recording

FINDINGS = ROOT / "fuzz/findings"


def shown(target, *paths):
    return run(BUILD / f"fuzz/fuzz_{target}", *paths, env={"CULENS_FUZZ_SHOW": "1"}).stdout


@pytest.mark.parametrize("path", sorted(FINDINGS.glob("*/*")), ids=lambda path: path.name)
def test_what_was_found_stays_mended(path):
    run(BUILD / f"fuzz/fuzz_{path.parent.name}", path, errors="replace")


@pytest.mark.parametrize("target", SAMPLES)
def test_the_samples_hold(target):
    for sample in SAMPLES[target]:
        Path("sample").write_bytes(sample.encode() if isinstance(sample, str) else sample)
        run(BUILD / f"fuzz/fuzz_{target}", "sample")


def test_a_seed_gets_past_the_checksums():
    Path("seed").write_bytes(b"\x06" + least_recording())
    assert json.loads(shown("recording", "seed").splitlines()[0])["name"] == "cuInit"


def test_a_thinned_recording_keeps_its_arguments_and_its_finding():
    run(BUILD / "fuzz/fuzzing_thin", ".", ROOT / "tests/fixtures/v1/leaks.culens")
    script = Path("leaks.culens.script").read_bytes()[8:]
    Path("trace").write_bytes((5).to_bytes(8, "little") + script)
    Path("report").write_bytes(bytes(8) + script)
    assert "cuMemAlloc_v2(dptr -> 0x7f" in shown("records", "trace")
    assert "5 blocks of device memory (20 MiB)" in shown("records", "report")


def test_a_cost_past_all_numbers_is_the_largest():
    report = shown("records", FINDINGS / "records/log-that-costs-too-much")
    assert f'"time_ns":{2**64 - 1}' in report


def test_a_carried_log_without_readings_has_no_volume():
    script = (FINDINGS / "carried/log-with-bytes-but-no-readings").read_bytes()[8:]
    Path("as-json").write_bytes((1).to_bytes(8, "little") + script)
    (log,) = json.loads(shown("carried", "as-json").splitlines()[0])["findings"]
    assert (log["rule"], log["count"], log["bytes"]) == ("debug-logging", 0, 0)
