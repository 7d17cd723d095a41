"""A recording that has let its old calls go must report what the whole one does."""

from harness import BUILD, memory, report, run

TRIM = BUILD / "tests/trim"
OF_THE_FILE = ("path", "started", "calls_from_ns")


def trimmed(whole, share, settling="finally", path="trimmed.culens"):
    run(TRIM, whole, path, int(share * 1_000_000), settling)
    return path


def without_file(summary):
    for recording in summary.get("recordings", []):
        for field in OF_THE_FILE:
            recording.pop(field, None)
    return summary


def all_about(path):
    return {
        "report": without_file(report("--all", path)),
        "memory": without_file(memory("--all", path)),
    }


def differences(one, other, where=""):
    """The places where two JSON values differ, which says more than two long dumps."""
    if isinstance(one, dict) and isinstance(other, dict):
        pairs = [(key, one.get(key), other.get(key)) for key in one | other]
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        pairs = [(index, *pair) for index, pair in enumerate(zip(one, other, strict=True))]
    else:
        return [] if one == other else [f"{where}: {str(one)[:300]} != {str(other)[:300]}"]
    return [x for key, a, b in pairs for x in differences(a, b, f"{where}/{key}")]
