"""The work of scripts/record-failures, in the folder that it prepared: OUTPUT [PATTERN...]"""

import fnmatch
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from failing_cases import CASES, PROGRAMS, build_command, marks_of, run_command
from rule_pages import SAMPLES

from bench.machine import toolkit_program

AT_ONCE = 14
COMPILED_SECONDS, PYTHON_SECONDS = 30, 80
HERE = Path()


def run_logged(command, seconds, log, **options):
    """Into a file, since a process that outlives the command would keep a pipe open."""
    began = time.monotonic()
    with log.open("w") as output:
        status = subprocess.call(
            ["timeout", "--kill-after=3", str(seconds), *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            **options,
        )
        print(f"status {status}", file=output)
    print(f"{log.stem}: status {status} after {time.monotonic() - began:.1f} s", flush=True)
    return status


def build(program, output):
    log = output / f"build-{program}.txt"
    command = build_command(program, toolkit_program("nvcc") or "nvcc", HERE)
    if run_logged(command, PYTHON_SECONDS, log) == 0:
        log.unlink()


def record(case, output, built):
    if built:
        built.result()
    recording = Path(f"{case.name}.culens")
    culens = ["bin/culens", "run", "-o", recording, *case.options.split(), "--"]
    command = run_command(case, os.path.realpath(sys.executable), HERE)
    seconds = COMPILED_SECONDS if built else PYTHON_SECONDS
    run_logged([*culens, *command], seconds, output / f"{case.name}.txt")
    if recording.exists():
        (output / recording).write_bytes(recording.read_bytes())
    if case.rule:
        # Sources change, and the lines in a recording do not.
        marks = marks_of(case.source)
        used = {mark: marks[mark] for mark in f"{case.site} {case.also}".split()}
        (output / f"{case.name}.json").write_text(json.dumps(used) + "\n")


def record_sample(name, sample, source, output):
    folder = Path(name)
    folder.mkdir()
    (folder / sample.file).write_text(source)
    command = sample.command.replace("-- python", f"-- {os.path.realpath(sys.executable)}")
    env = os.environ | sample.environment(Path("bin/culens").absolute())
    run_logged(["sh", "-c", command], PYTHON_SECONDS, output / f"{name}.txt", cwd=folder, env=env)
    for recording in folder.glob("*.culens"):
        (output / f"{name}.culens").write_bytes(recording.read_bytes())
    if name == sample.name:
        (output / f"{name}.json").write_text(json.dumps(sample.checksums) + "\n")


def main(output, patterns):
    def wanted(name):
        return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)

    cases = [case for case in CASES if wanted(case.name)]
    samples = [(x.name, x, x.source) for x in SAMPLES]
    samples += [(f"{x.name}-fixed", x, x.corrected()) for x in SAMPLES]
    samples = [sample for sample in samples if wanted(sample[0])]
    if not cases and not samples:
        sys.exit(f"record-failures: no case matches {' '.join(patterns)}")
    with ThreadPoolExecutor(AT_ONCE) as pool:
        programs = {case.program for case in cases} & PROGRAMS.keys()
        builds = {program: pool.submit(build, program, output) for program in programs}
        # The slow ones, in Python, start first.
        together = sorted((x for x in cases if not x.alone), key=lambda x: x.program in PROGRAMS)
        jobs = [pool.submit(record, x, output, builds.get(x.program)) for x in together]
        jobs += [pool.submit(record_sample, *sample, output) for sample in samples]
    for case in cases:
        if case.alone:
            record(case, output, builds.get(case.program))
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["*"])
