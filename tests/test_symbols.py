"""From addresses to functions and lines, through tests/programs/resolve.c."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, TIMEOUT, environment, read_until, run

RESOLVE = BUILD / "tests/resolve"

# Each call of mark prints an address inside that call, as the file has it.
MARK = r"""
extern int print(const char *, ...) __asm__("printf");
extern const char __executable_start[];
#ifdef __clang__
__attribute__((noinline))
#else
__attribute__((noipa))
#endif
static void mark(void)
{
    const char *start = __executable_start, *at = (const char *)__builtin_return_address(0) - 1;
    print("%lx\n", (unsigned long)at - (start[16] == 3 ? (unsigned long)start : 0));
}
#define INLINE static inline __attribute__((always_inline))
static volatile int after;
"""
INNER = '#include "mark.h"\nINLINE void inner(void) { mark(); after++; }\n'
PROGRAM = """#include "include/inner.h"
INLINE void middle(void) { inner(); after++; }
__attribute__((cold, noinline)) void rare(void) { after++; }
__attribute__((noinline)) static void outer(int count) {
    middle();
    if (count) { rare(); mark(); after++; }
    after++;
}
int main(int count, char **words) { outer(count); return 0; }
"""
NAMES_ONLY = [[("outer", "", 0)]] * 2
NOTHING = [[], []]

CXX = """#include "include/mark.h"
#define APART __attribute__((noinline))
namespace space {
struct __attribute__((abi_tag("tag"))) Tagged {};
template <class T> struct Box {
    APART void get() const & { mark(); after += 1; }
    APART bool operator<(int) { mark(); return after; }
};
template <class T> APART void (*pick(T))(int) { mark(); after += 2; return 0; }
APART Tagged tagged() { mark(); after += 3; return {}; }
INLINE void local(int) { mark(); after += 4; }
namespace { struct Hidden { INLINE void method() { mark(); after += 5; } }; }
APART void host(int) {
    local(1);
    Hidden::method();
    [](int) APART { mark(); after += 6; }(1);
    []() __attribute__((always_inline)) { mark(); after += 7; }();
}
}
int main(int count, char **) {
    space::Box<int> box;
    box.get(), (void)(box < 1), space::pick(1.0), space::tagged(), space::host(count);
}
"""


@pytest.fixture(autouse=True)
def _sources(_in_an_empty_folder):
    Path("include").mkdir()
    Path("include/mark.h").write_text(MARK)
    Path("include/inner.h").write_text(INNER)
    Path("main.c").write_text(PROGRAM)


def need(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


def compile_and_mark(command, source="./main.c", output="program"):
    compiler, *flags = command.split()
    if compiler not in ("gcc", "g++"):
        need(compiler)
    run(compiler, *flags, source, "-o", output)
    return run(f"./{output}").stdout.split()


def parse(text):
    lines = [[x.split("|") for x in line.split("\t") if x] for line in text.splitlines()]
    return [[(name, file, int(number)) for name, file, number in line] for line in lines]


def resolve(addresses, path="program", *more, **options):
    done = run(RESOLVE, path, *more, input="".join(f"{x}\n" for x in addresses), **options)
    return parse(done.stdout.removeprefix("open\n"))


def in_full(folder=None):
    folder = Path(folder or Path.cwd())
    main, inner = str(folder / "main.c"), str(folder / "include/inner.h")
    return [[("inner", inner, 2), ("middle", main, 2), ("outer", main, 5)], [("outer", main, 6)]]


def build_id(path="program"):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def separate(debug_file, link=True):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "program", debug_file)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, "program")


def replace_with_fifo(path):
    os.remove(path)
    os.mkfifo(path)


@pytest.mark.parametrize(
    "command",
    [
        "gcc -g -O0",
        "gcc -gdwarf-5 -O2",
        "gcc -gdwarf-4 -O2 -fno-pie -no-pie",
        "gcc -g -O2 -gz",
        "gcc -g -O2 -gz=zlib-gnu",
        "gcc -g -O2 -flto",
        "gcc -gdwarf-5 -O2 -gsplit-dwarf",
        "gcc -gdwarf-4 -O2 -gsplit-dwarf",
        "clang -gdwarf-4 -O0",
        "clang -gdwarf-5 -O2 -ffunction-sections",
        "clang -gline-tables-only -O2",
    ],
)
def test_lines_and_inlined_calls(command):
    assert resolve(compile_and_mark(command)) == in_full()


def test_host_code_of_nvcc():
    assert resolve(compile_and_mark("nvcc -g -O2 -x cu")) == in_full()


@pytest.mark.parametrize("folder", [".", "./project"])
@pytest.mark.parametrize("version", [4, 5])
def test_paths_stay_relative_if_the_build_made_them_so(folder, version):
    marks = compile_and_mark(
        f"gcc -gdwarf-{version} -ffile-prefix-map={Path.cwd()}={folder}", "main.c"
    )
    assert resolve(marks) == in_full(folder)


@pytest.mark.parametrize("command", ["g++ -g -O0", "g++ -g -O2 -flto", "clang++ -g -O2"])
def test_cxx_names_are_qualified_and_bare(command):
    Path("main.cc").write_text(CXX)
    found = resolve(compile_and_mark(command, "main.cc"))
    lambdas = r"\{lambda(\(\w*\)#\d)?\}|\$_\d"
    assert [[(re.sub(lambdas, "L", name), line) for name, _, line in x] for x in found] == [
        [("space::Box<int>::get", 6)],
        [("space::Box<int>::operator<", 7)],
        [("space::pick<double>", 9)],
        [("space::tagged", 10)],
        [("space::local", 11), ("space::host", 14)],
        [("space::(anonymous namespace)::Hidden::method", 12), ("space::host", 15)],
        [("space::host::L::operator()", 16)],
        [("space::host::L::operator()", 17), ("space::host", 17)],
    ]


def test_the_deepest_inlining_still_ends_with_the_real_function():
    chain = "".join(f"INLINE void f{i + 1}(void) {{ f{i}(); }}\n" for i in range(40))
    Path("main.c").write_text(f"{INNER}#define f0 inner\n{chain}int main(void) {{ f40(); }}\n")
    [places] = resolve(compile_and_mark("gcc -g -Iinclude"))
    assert (len(places), places[0][0], places[-1][::2]) == (32, "inner", ("main", 44))


def test_discarded_code_lends_its_lines_to_no_other():
    Path("main.c").write_text(PROGRAM + "void unused(void) {\n" + "after++;\n" * 1000 + "}\n")
    found = resolve(compile_and_mark("gcc -g -ffunction-sections -Wl,--gc-sections"))
    assert found == [[("inner", "", 0), *in_full()[0][1:]], [("outer", "", 0)]]


def test_symbols_name_only_what_lies_inside_them():
    symbols = {
        "__libc_take take take_all": "take",
        "work.constprop.0.cold": "work",
        "_Z4workv.cold": "work",
        "_ZSt4swapIiEvRT_S1_": "std::swap<int>",
        "_Znwm": "operator new",
        "_ZThn8_N1A1fEv": "non-virtual thunk to A::f",
        "_ZNKSt5tupleI" + "Li1E" * 500 + "E3getEv": "std::tuple<...>",
    }
    lines = []
    for aliases in symbols:
        lines += [f".globl {x}\n.type {x},@function\n.size {x},8\n{x}:" for x in aliases.split()]
        lines.append(".skip 16")
    Path("code.s").write_text("\n".join(lines) + "\n")
    run("gcc", "-shared", "-nostdlib", "-s", "-Wl,-Ttext=0x10000", "code.s", "-o", "program")
    starts = range(0x10000, 0x10000 + 16 * len(symbols), 16)
    assert resolve(f"{x + 7:x}" for x in starts) == [[(x, "", 0)] for x in symbols.values()]
    assert not any(resolve(f"{x + 8:x}" for x in starts))


def test_stripping_leaves_names_and_then_nothing():
    marks = compile_and_mark("gcc -g -O2")
    run("strip", "--strip-debug", "program")
    assert resolve(marks) == NAMES_ONLY
    run("strip", "program")
    assert resolve(marks) == NOTHING


@pytest.mark.parametrize("check", ["sha1", "none"])
@pytest.mark.parametrize("place", ["program.debug", ".debug/program", "root/{}/program.debug"])
def test_a_linked_debug_file_is_found_and_checked(place, check):
    place, env = place.format(Path.cwd()), {"CULENS_DEBUG_DIRS": "absent::root"}
    marks = compile_and_mark(f"gcc -g -O2 -Wl,--build-id={check}")
    separate(place)
    assert resolve(marks, env=env) == in_full()
    run("gcc", "-g", "-O1", f"-Wl,--build-id={check}", "main.c", "-o", place)
    assert resolve(marks, env=env) == NOTHING
    replace_with_fifo(place)
    assert resolve(marks, env=env) == NOTHING


def test_a_debug_file_is_found_by_build_id():
    marks = compile_and_mark("gcc -g -O2 -Wl,--build-id")
    separate(f"root/.build-id/{build_id()[:2]}/{build_id()[2:]}.debug", link=False)
    assert resolve(marks) == NOTHING
    assert resolve(marks, env={"CULENS_DEBUG_DIRS": "root"}) == in_full()


def test_what_dwz_shared_is_found():
    need("dwz")
    marks = compile_and_mark("gcc -g -O2")
    shutil.copy("program", "twin")
    run("dwz", "-m", "shared.debug", "program", "twin")
    assert resolve(marks) == in_full()
    replace_with_fifo("shared.debug")
    assert [places[-1][::2] for places in resolve(marks)] == [("outer", 5), ("outer", 6)]


def test_lines_remain_without_the_dwo_file():
    marks = compile_and_mark("gcc -g -O2 -gsplit-dwarf")
    replace_with_fifo(next(Path().glob("*.dwo")))
    assert [places[0][::2] for places in resolve(marks)] == [("outer", 2), ("outer", 6)]


def test_other_files_are_refused():
    marks = compile_and_mark("gcc -g -Wl,--build-id")
    assert resolve(marks, "program", build_id()) == in_full()
    os.mkfifo("fifo")
    Path("empty").touch()
    for words in (["program", "00" * 20], ["main.c"], ["fifo"], ["empty"], ["include"], ["absent"]):
        run(RESOLVE, *words, status=1)


def test_damage_costs_only_names():
    marks = compile_and_mark("gcc -g -O2")
    whole, chance = Path("program").read_bytes(), random.Random(1)
    for attempt in range(40):
        damaged = bytearray(whole)
        for _ in range(10):
            damaged[chance.randrange(whole.index(b"GCC: "), len(whole))] = chance.randrange(256)
        Path("damaged").write_bytes(
            damaged[: chance.randrange(len(whole)) if attempt < 8 else None]
        )
        done = run(RESOLVE, "damaged", input="\n".join(marks), status=None, errors="replace")
        assert done.returncode in (0, 1)


def test_strings_without_an_end_are_cut_short():
    marks = compile_and_mark("gcc -gdwarf-5")
    for section in (".debug_str", ".debug_line_str"):
        run("objcopy", f"--dump-section={section}=strings", "program")
        Path("strings").write_bytes(Path("strings").read_bytes().replace(b"\0", b"x"))
        run("objcopy", f"--update-section={section}=strings", "program")
    assert [[line for _, _, line in places] for places in resolve(marks)] == [[2, 2, 5], [6]]


@pytest.mark.parametrize("content", [b"", None], ids=["emptied", "another program"])
@pytest.mark.parametrize("already_read", [False, True])
def test_a_file_that_is_overwritten_gives_no_wrong_names(already_read, content):
    run("gcc", "-g", "-O2", "-Douter=other_function", "main.c", "-o", "other")
    marks = compile_and_mark("gcc -g -O2 -gsplit-dwarf")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([RESOLVE, "program"], env=environment(), bufsize=0, **pipes) as process:
        read_until(process.stdout, "open\n")
        if already_read:
            process.stdin.write(f"{marks[1]}\n".encode())
            read_until(process.stdout, "\n")
        for path in (Path("program"), *Path().glob("*.dwo")):
            path.write_bytes(Path("other").read_bytes() if content is None else content)
        output, _ = process.communicate("\n".join(marks).encode(), timeout=TIMEOUT)
    assert process.returncode == 0
    assert parse(output.decode()) == (in_full() if already_read else NOTHING)
