"""Processes that stay alive side by side, and take turns on one core."""

import contextlib
import json
import os
import select
import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from .machine import CULENS

CORES = sorted(os.sched_getaffinity(0))
WORKER_CORE = CORES[-1]
# Neither the neighbour nor half-way round, which is where a core's other thread is numbered.
RECORDER_CORE = CORES[len(CORES) // 4]
PATIENCE = 180

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Setup:
    """One way to run a worker. "{}" in the prefix stands for a file of its own."""

    name: str
    prefix: Sequence[str] = ()
    environment: dict[str, str] = field(default_factory=dict)
    records: bool = False
    patience: int = PATIENCE


def under_culens(name: str, *options: str, culens: Path = CULENS, command: str = "run") -> Setup:
    return Setup(name, [str(culens), command, "-o", "{}", *options, "--"], records=True)


class Worker:
    def __init__(self, setup: Setup, program: list[str], environment: dict[str, str], stem: Path):
        self.setup = setup
        self.patience = setup.patience
        self.output = stem.with_suffix(".out")
        self._log = stem.with_suffix(".log")
        pipes = [stem.with_suffix(".requests"), stem.with_suffix(".replies")]
        for pipe in pipes:
            os.mkfifo(pipe)
        self._requests, self._replies = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        prefix = [word.replace("{}", str(self.output)) for word in setup.prefix]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*prefix, *program, *map(str, pipes), str(WORKER_CORE)],
                env=os.environ | {"PYTHONHASHSEED": "0"} | environment | setup.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def name(self) -> str:
        return self.setup.name

    @property
    def records(self) -> bool:
        return self.setup.records

    def ask(self, job: str, count: int) -> float:
        """Nanoseconds for each."""
        os.write(self._requests, f"{job} {count}\n".encode())
        return float(self.await_reply())

    def await_reply(self) -> bytes:
        for _ in range(self.patience):
            if select.select([self._replies], [], [], 1)[0]:
                return os.read(self._replies, 100)
            if self._process.poll() is not None:
                raise RuntimeError(f"{self.name} ended:\n{self._log.read_text()}")
        raise TimeoutError(
            f"{self.name} did not answer in {self.patience} s:\n{self._log.read_text()}"
        )

    def warm_up(self, job: str, count: int) -> None:
        """Only then is the recorder pinned: the program would have inherited its core."""
        self.ask(job, count)
        if self.records:
            os.sched_setaffinity(self._process.pid, {RECORDER_CORE})

    def dismiss(self) -> None:
        if self._requests >= 0:
            os.close(self._requests)
        self._requests = -1

    def bytes_written(self) -> int:
        """Ends the worker. A tool may add a suffix of its own."""
        self.dismiss()
        self._process.wait(PATIENCE)
        return sum(x.stat().st_size for x in self.output.parent.glob(f"{self.output.name}*"))

    def read(self, command: str) -> dict[str, Any]:
        """Ends a worker that culens records, and returns what that command makes of it."""
        self.bytes_written()
        words = [self.setup.prefix[0], command, "--json", str(self.output)]
        answer: dict[str, Any] = json.loads(subprocess.check_output(words, stderr=subprocess.PIPE))
        return answer

    def finish(self) -> dict[str, Any]:
        report = self.read("report")
        if not report["complete"] or not report["calls"]:
            raise RuntimeError(f"{self.name} lost calls, so its time means nothing")
        return report

    def kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGTERM if self.records else signal.SIGKILL)
        self._process.wait()


def side_by_side(job: Callable[[Worker], Answer], workers: Iterable[Worker]) -> list[Answer]:
    """For what ends a worker: one that has the device takes a second or more to go."""
    with ThreadPoolExecutor(2 * len(CORES)) as pool:
        return list(pool.map(job, workers))


@contextlib.contextmanager
def team(
    squads: list[list[Setup]], program: list[str], environment: dict[str, str] | None = None
) -> Iterator[list[list[Worker]]]:
    with TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        started: list[Worker] = []
        stack.callback(side_by_side, Worker.kill, started)

        def start(setup: Setup) -> Worker:
            stem = Path(folder, str(len(started)))
            started.append(Worker(setup, program, environment or {}, stem))
            return started[-1]

        workers = [[start(setup) for setup in squad] for squad in squads]
        # Each says when it is ready, so that no turn is taken while another is still starting.
        for worker in started:
            worker.await_reply()
        yield workers
