"""The samples in docs/rules: each rule's program, the command and report shown, and the fix."""

import os
import re
import sys
import zlib
from dataclasses import dataclass

from bench.machine import ROOT, nvidia_library, toolkit_program

PAGES = sorted((ROOT / "docs/rules").glob("*.md"))


@dataclass(frozen=True)
class Sample:
    rule: str
    source: str
    command: str
    report: str
    fix: str

    @property
    def file(self):
        return re.search(r"\w+\.(cu|py)\b", self.command)[0]

    @property
    def name(self):
        return f"page-{self.rule}"

    @property
    def checksums(self):
        """Kept beside a recording, to tell whether the page still has the program that made it."""
        parts = {"source": self.source, "command": self.command, "fix": self.fix}
        return {name: zlib.crc32(text.encode()) for name, text in parts.items()}

    def corrected(self):
        lines = self.fix.splitlines(keepends=True)
        before, after = ("".join(x[1:] for x in lines if x[0] != sign) for sign in "+-")
        assert self.source.count(before) == 1, f"the fix for {self.rule} does not apply"
        return self.source.replace(before, after)

    def environment(self, culens):
        """In which the command finds its programs and libraries."""
        programs = [culens.parent, os.path.dirname(sys.executable)]
        folders = {"PATH": programs, "LD_RUN_PATH": [], "LIBRARY_PATH": [], "CPATH": []}
        if nvcc := toolkit_program("nvcc"):
            programs.append(os.path.dirname(nvcc))
            folders["LD_RUN_PATH"].append(os.path.dirname(os.path.realpath(nvcc)) + "/../lib64")
        if "cudnn" in self.command and (cudnn := nvidia_library("libcudnn.so.9")):
            folders["LD_RUN_PATH"].insert(0, cudnn.parent)
            folders["LIBRARY_PATH"].append(cudnn.parent)
            folders["CPATH"].append(cudnn.parent.parent / "include")
        return {
            name: ":".join(map(str, filter(None, [*added, os.environ.get(name)])))
            for name, added in folders.items()
            if added
        }


def sections():
    """Each rule's name and text."""
    found = (re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", x.read_text(), re.M) for x in PAGES)
    return [section for page in found for section in page]


def sample_of(rule, text):
    source, console, fix = re.findall(r"^```\w+\n(.*?)^```$", text, re.M | re.S)
    command, report = console.removeprefix("$ ").split("\n", 1)
    return Sample(rule, source, command, report, fix)


ALL_SAMPLES = [sample_of(*section) for section in sections()]
# The others need a GPU for each rank.
SAMPLES = [sample for sample in ALL_SAMPLES if "mpirun" not in sample.command]
