"""Tab, pressed in a real bash and a real zsh."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import CULENS, ROOT, culens, environment, read_until

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
# Ctrl-T shows the line and clears it.
BASH = f""". {ROOT}/packaging/completion.bash
show() {{ printf '<%s|%s>\\n' line "$READLINE_LINE"; READLINE_LINE=; }}; bind -x '"\\C-t": show'"""
ZSH = """fpath=($PWD/.functions $fpath); autoload compinit; compinit -uD; bindkey -e
show() { printf '<%s|%s>\\n' line "$BUFFER"; BUFFER=; }; zle -N show; bindkey '^T' show"""
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], BASH),
    "bash-completion": (["bash", "--norc", "--noprofile"], f". {BASH_COMPLETION}\n{BASH}"),
    "zsh": (["zsh", "-f"], ZSH),
}
# What is typed before the bar, and what Tab adds.
CASES = [
    "doc|tor",
    "help expl|ain",
    "--ver|sion",
    "run --gen|-suppressions",
    "run --level deb|ug",
    "run --level=deb|ug",
    "report --leaks rep|eated",
    "report --fail-on leak,asy|nc-fault",
    "report --fail-on=leak,asy|nc-fault",
    "explain leak stale|-pointer",
    "export --format perf|etto",
    "export -f sq|lite",
    "export --by gpu|-time",
    "params --sort off|set",
    "trace -e %lau|nch",
    "trace -Ze cuInit,cuMemAllocPitch_v|2",
    "report tr|ain.culens",
    "report --json train.culens with|\\ space.culens",
    "report odd|.name",
    "report fol|der/",
    "memory --between a tr|",
    "memory --between a b tr|ain.culens",
    "env -o fol|der/",
    "memory --diff tr|ain.culens",
    "params ker|nel.cu",
    "run --suppressions odd|.name",
    "run --suppressions=odd|.name",
    "run -o x -- culens-test-pro|gram",
    "run -o x culens-test-pro|gram",
    "run --level=info -- culens-test-pro|gram",
    "profile -- culens-test-program odd|.name",
    "run -- culens-test-program --lev|",
    "run --delay tr|",
    "nonsense --j|",
]


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, tmp_path_factory):
    command, start = SHELLS[request.param]
    if not shutil.which(command[0]) or not Path(BASH_COMPLETION).exists():
        pytest.skip("zsh or bash-completion is not installed")
    home = tmp_path_factory.mktemp("home")
    for name in (".functions", ".bin", "folder"):
        (home / name).mkdir()
    for name in ("train.culens", "train.log", "with space.culens", "odd.name", "kernel.cu"):
        (home / name).touch()
    (home / ".bin/culens-test-program").touch(0o755)
    (home / ".functions/_culens").symlink_to(ROOT / "packaging/completion.zsh")
    path = f"{CULENS.parent}:{home}/.bin:/usr/bin:/bin"
    env = environment({"PATH": path, "HOME": str(home), "TERM": "vt100", "INPUTRC": os.devnull})
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shell = subprocess.Popen(["setsid", "-c", *command], cwd=home, env=env, **streams)
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        terminal.write(f"{start}\nPS1=rea'dy> '\n".encode())
        read_until(terminal, "ready> ")

        def press_tab(line):
            terminal.write(f"{line}\t\x14".encode())
            read_until(terminal, "<line|")
            shown = read_until(terminal, ">")
            return shown[:-1].rstrip()

        yield press_tab
        shell.kill()
    shell.wait()


@pytest.mark.parametrize("case", CASES)
def test_tab(complete, case):
    typed, added = case.split("|")
    assert complete(f"culens {typed}") == f"culens {typed}{added}"


def test_the_command_after_the_dashes_has_its_own_completion(complete, request):
    if request.node.callspec.id != "bash":
        line = "culens run --level=info -- culens explain gro"
        assert complete(line) == line + "wth"
    assert complete(f"{CULENS} rep") == f"{CULENS} report"


def offered(*words):
    kind, *lines = culens("--complete", *words).stdout.splitlines()
    assert kind == "words 0"
    return {line.split("\t")[0] for line in lines}


def test_every_command_and_option_in_the_help_is_offered():
    commands = re.findall(r"^  (\w+) ", culens("--help").stdout, re.M)
    assert offered("") == set(commands)
    for command in commands:
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", culens(command, "--help").stdout, re.M)
        assert offered(command, "--") - {"--"} == {*options, "--help"}


def test_completing_runs_nothing_and_writes_nothing():
    assert culens("--complete", "run", "-o", "out", "--", "touch", "x").stdout == "command 2\n"
    culens("--complete", status=2)
    assert not list(Path().iterdir())
