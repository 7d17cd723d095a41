"""Recordings from a real GPU, in format version 1. They must open, whole, in every release."""

from harness import FIXTURES, SAXPY, calls, culens, names, record, report
from oracle import assert_counts_equal_cuptis

REAL_SAXPY, PYTORCH = FIXTURES / "v1/saxpy.culens", FIXTURES / "v1/pytorch.culens"


def test_the_trace_is_as_it_was():
    assert culens("trace", REAL_SAXPY).stdout == (FIXTURES / "v1/saxpy.txt").read_text()
    assert not report(REAL_SAXPY)["recordings"][0]["stand_in"]


def test_the_stand_in_answers_as_the_real_driver_did():
    def story(path):
        # When the device is sampled is a matter of time.
        sampling = "!cuThreadExchangeStreamCaptureMode,cuCtxGetDevice,cuMemGetInfo"
        return [(x["name"], x["result"]) for x in calls(path, "--own-calls", "-e", sampling)]

    record(SAXPY, options=["--all-calls"])
    assert story("out.culens") == story(REAL_SAXPY)


def test_pytorch_has_the_counts_that_cupti_saw():
    assert report(PYTORCH)["complete"]
    counts = assert_counts_equal_cuptis(PYTORCH, FIXTURES / "v1/pytorch.cupti.txt")
    assert counts["cuLaunchKernel"] > 500


def test_every_call_of_pytorch_decodes_and_every_launch_has_its_kernel():
    total = sum(report(PYTORCH)["calls"].values())
    assert len(calls(PYTORCH)) == len(names(culens("trace", "-v", PYTORCH).stdout)) == total
    launches = calls(PYTORCH, "-e", "cuLaunchKernel*")
    assert all(launch["params"] and not launch["kernel"].startswith("_Z") for launch in launches)
