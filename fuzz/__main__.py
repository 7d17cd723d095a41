"""python3 -m fuzz BUILD [--seconds N] [TARGET...]"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from fuzz.seeding import HERE, make_seeds

TURN_SECONDS = 15
# Of a brief run: half a minute for the records, and a few seconds for each other.
BRIEF_RUNS = {"records": 4000, "tables": 2000, "recording": 2500, "fatbin": 4000, "cubin": 4000}
BRIEF_RUNS |= {"carried": 2000, "inject": 400, "filter": 2000, "ring": 2000}
USUAL_RUNS = 10000
LONGEST_INPUT = {"records": 24576, "tables": 24576, "recording": 49152, "cubin": 49152}
LONGEST_INPUT |= {"carried": 24576, "fatbin": 32768, "symbols": 32768, "loaded_code": 16384}
USUAL_LENGTH = 4096
# A packed entry may state 128 MiB, and is believed that far.
BOUNDS = ["-timeout=60", "-malloc_limit_mb=300", "-rss_limit_mb=2500"]
# Else the freed blocks that are kept, and their stacks, take most of the time.
SANITIZERS = {
    "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=8",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


@dataclass
class Tally:
    runs: int = 0
    cpu_seconds: float = 0
    edges: int = 0
    # What it has had of its share. Turns that find nothing cost more.
    spent: float = 0
    failures: int = 0


@dataclass
class Campaign:
    build: Path
    work: Path

    def turn(self, target: str, tally: Tally, corpus: Path, *limits: str) -> bool:
        """Runs one fuzzer once. Returns whether it found no fault."""
        sources = [self.work / "seeds", HERE / "seeds", HERE / "findings"]
        folders = [corpus, *(source / target for source in sources)]
        corpus.mkdir(parents=True, exist_ok=True)
        command = [
            str(self.build / f"fuzz/fuzz_{target}"),
            f"-max_len={LONGEST_INPUT.get(target, USUAL_LENGTH)}",
            f"-artifact_prefix={self.work}/found/{target}-",
            *["-print_final_stats=1", "-reload=0", "-entropic=0", *BOUNDS, *limits],
            *[str(folder) for folder in folders if folder.is_dir()],
        ]
        log = self.work / f"{target}.log"
        with log.open("w") as out:
            fuzzer = subprocess.Popen(command, stderr=out, env=SANITIZERS | os.environ)
        _, status, usage = os.wait4(fuzzer.pid, 0)
        said = log.read_text(errors="replace")
        edges = [int(count) for count in re.findall(r"^#\d+\s.* cov: (\d+)", said, re.M)] or [0]
        gained = max(edges[-1] - max(tally.edges, edges[0]), 0)
        tally.runs += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", said)))
        tally.cpu_seconds += usage.ru_utime + usage.ru_stime
        tally.edges = max(tally.edges, edges[-1])
        tally.spent += 1 / min(1 + gained / 4, 16)
        if status:
            tally.failures += 1
            kept = shutil.copy(log, self.work / f"found/{target}-{tally.failures}.log")
            print(re.sub(r"^#\d+\t.*\n", "", said, flags=re.M)[-6000:], file=sys.stderr)
            print(f"fuzz_{target} failed: see {kept}", file=sys.stderr)
        return not status

    def briefly(self, tallies: dict[str, Tally], jobs: int) -> bool:
        """From the seeds alone, with a fixed seed and a fixed number of runs."""

        def one(target: str) -> bool:
            runs = f"-runs={BRIEF_RUNS.get(target, USUAL_RUNS)}"
            corpus = self.work / "brief" / target
            return self.turn(target, tallies[target], corpus, "-seed=1", runs)

        shutil.rmtree(self.work / "brief", ignore_errors=True)
        with ThreadPoolExecutor(jobs) as pool:
            return all(list(pool.map(one, tallies)))

    def at_length(self, tallies: dict[str, Tally], seconds: int) -> bool:
        """Goes on from earlier long runs. The more code a target still finds, the more turns."""
        record, end, is_clean = self.work / "tallies.json", time.monotonic() + seconds, True
        saved = json.loads(record.read_text()) if record.exists() else {}
        tallies |= {target: Tally(**saved[target]) for target in tallies if target in saved}
        while time.monotonic() < end:
            target = min(tallies, key=lambda name: tallies[name].spent)
            corpus = self.work / "corpus" / target
            # Reading the corpus comes out of the turn.
            turn = TURN_SECONDS + len(list(corpus.glob("*"))) // 12
            turn = min(turn, int(end - time.monotonic()) + 1)
            is_clean &= self.turn(target, tallies[target], corpus, f"-max_total_time={turn}")
            saved[target] = asdict(tallies[target])
            record.write_text(json.dumps(saved, indent=1))
        return is_clean


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m fuzz")
    parser.add_argument("build", type=Path, help="a build with libFuzzer, as `make fuzz` makes")
    parser.add_argument("targets", nargs="*", help="only these")
    parser.add_argument("--seconds", type=int, help="run this long, and keep the corpora")
    parser.add_argument("--work", type=Path, help="for corpora and findings (BUILD/work)")
    parser.add_argument("--jobs", type=int, default=1, help="of a brief run")
    options = parser.parse_intermixed_args()
    build = options.build.resolve()
    campaign = Campaign(build, options.work or build / "work")
    known = sorted(source.stem for source in HERE.glob("*.c"))
    if not set(options.targets) <= set(known):
        parser.error(f"the targets are {', '.join(known)}")
    tallies = {target: Tally() for target in options.targets or known}

    (campaign.work / "found").mkdir(parents=True, exist_ok=True)
    if options.seconds is None or not (campaign.work / "seeds").exists():
        make_seeds(build, campaign.work / "seeds")
    if options.seconds is None:
        is_clean = campaign.briefly(tallies, options.jobs)
    else:
        is_clean = campaign.at_length(tallies, options.seconds)
    print(f"{'target':14}{'runs':>14}{'CPU seconds':>13}{'edges':>8}{'failures':>10}")
    for target, of in tallies.items():
        print(f"{target:14}{of.runs:14,}{of.cpu_seconds:13,.0f}{of.edges:8,}{of.failures:10}")
    return not is_clean


if __name__ == "__main__":
    sys.exit(main())
