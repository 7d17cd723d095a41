"""Scenarios for an interpreter that has python_probe preloaded. The argument names one."""

import ctypes
import gc
import os
import random
import sys
import threading
import traceback
from collections import namedtuple

Frame = namedtuple("Frame", "file function line identity inward markers")
CALLBACK = ctypes.CFUNCTYPE(None)
SIZE = ctypes.c_size_t
ALL = 4096
probe = ctypes.CDLL(None)  # Its calls release the GIL.
probe.probe_stack.argtypes = [ctypes.c_char_p, SIZE, SIZE, SIZE]
probe.python_stack_hash.argtypes = [SIZE]
probe.python_stack_hash.restype = ctypes.c_uint64
probe.python_unsupported.restype = ctypes.c_char_p
random.seed(1)


def die(failure):
    """Python only prints what a thread, a callback or a finaliser raises."""
    traceback.print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)
    os._exit(1)


threading.excepthook = sys.unraisablehook = die


def stack(limit=ALL, native_limit=ALL):
    """Innermost first, from the caller on."""
    out = ctypes.create_string_buffer(1 << 18)
    probe.probe_stack(out, len(out), limit + 1, native_limit)
    rows = [line.split("\t") for line in out.value.decode().split("\n")[1:-1]]
    return [Frame(*row[:2], *map(int, row[2:])) for row in rows]


def as_utf8(text):
    text = "".join("\ufffd" if "\ud800" <= c <= "\udfff" else c for c in text)
    return text.encode()[:1023].decode(errors="ignore")


def check(*_):
    ours = [frame[:3] for frame in stack()[1:]]
    walk = traceback.walk_stack(sys._getframe(1))
    theirs = [(as_utf8(f.f_code.co_filename), as_utf8(f.f_code.co_name), n or 0) for f, n in walk]
    assert ours == theirs, (ours[:5], theirs[:5])
    return 1


def recurse(depth, then):
    return recurse(depth - 1, then) if depth else then()


def in_threads(function, count=3):
    threads = [threading.Thread(target=function) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def constructs(look):
    def generator():
        try:
            yield look()
        finally:
            look()

    def delegate():
        yield from generator()

    class Body:
        value = look()

        def __init__(self):
            look()

        def __getitem__(self, key):
            return look()

        def __await__(self):
            yield look()

        @property
        def attribute(self):
            return look()

        def __del__(self):
            look()

    async def inner():
        await Body()

    async def outer():
        await inner()

    def hot():
        return Body()[0], Body().attribute, [look() for _ in "a"], {look() for _ in generator()}

    def throw():
        for started in delegate(), outer():
            started.send(None)
            try:
                started.throw(KeyError())
            except KeyError:
                look()

    def run():
        hot()
        throw()
        max(
            look(),
            sum(look() for _ in "ab"),
            key=lambda _: look(
                1,
            ),
        )

    return run


def tracebacks():
    looking = False
    run = constructs(lambda *_: check() if looking else 1)

    def cold_then_hot():
        for _ in range(100):
            run()

    for _ in range(2):
        looking = True
        run()
        in_threads(run)
        looking = False
        in_threads(cold_then_hot, 1)
        cold_then_hot()
    sys.setrecursionlimit(3000)
    recurse(2000, check)

    sys.settrace(lambda *_: check() and sys.gettrace())
    recurse(1, lambda: [*(x for x in "a")])
    sys.settrace(None)

    # Before 3.12 the collector runs while a frame makes its cells, and so is incomplete.
    gc.callbacks.append(check)
    gc.set_threshold(1)
    constructs(int)
    gc.callbacks.clear()
    gc.set_threshold(700)

    class Text(str):
        pass

    names = ["", "é", "名前", "🐍x", "a\udc80\ud800", "é" * 600, "x" + "🐍" * 300]
    for name in names + [Text("plain"), Text("名")]:
        code = compile("check()", "", "exec").replace(co_filename=name, co_name=name)
        exec(code)

    for _ in range(20):
        gaps = ["\n" * random.choice([0, 1, 2, 3, 127, 128, 300, 5000]) for _ in range(3)]
        filler = "a = 1; " * random.choice([0, 1, 70, 200])
        exec(f"{gaps[0]}{filler}check(){gaps[1]}\ncheck({gaps[2]}check())\n{filler}check()")


def identities():
    def look():
        return stack(2)[1], probe.python_stack_hash(2)

    sources, hashes, addresses = {}, {}, set()
    for _ in range(300):
        gap = "\n" * random.randrange(4)
        code = compile(f"0,\nseen = ({gap}look())", f"<cell {random.randrange(4)}>", "exec")
        code = code.replace(co_name=random.choice("fg"), co_firstlineno=random.randint(1, 2))
        results = []
        for _ in range(2):
            scope = {"look": look}
            exec(code, scope)
            results.append(scope["seen"])
            hash(code.co_filename), hash(code)
        frame, stack_hash = results[0]
        assert results[1] == results[0]
        assert sources.setdefault(frame.identity, frame[:3]) == frame[:3]
        assert hashes.setdefault(stack_hash, frame[:3]) == frame[:3]
        addresses.add(id(code))
        del code
        gc.collect(0)
    assert len(addresses) < 300 or "t" in sys.abiflags, "no address was reused"

    def both():
        return probe.python_stack_hash(1), probe.python_stack_hash(2)

    first = both()
    second = both()
    assert first[0] == second[0] and first[1] != second[1]
    assert probe.python_stack_hash(0) == 0


def places():
    seen = {}

    def through_c(function):
        probe.probe_call(CALLBACK(function))

    def innermost():
        for limits in (ALL, ALL), (2, ALL), (ALL, 0), (ALL, 3):
            seen[limits] = stack(*limits)

    def generator():
        yield through_c(lambda: recurse(2, innermost))

    through_c(lambda: list(generator()))
    whole = seen[ALL, ALL]
    assert [(frame.function, frame.markers) for frame in whole] == [
        *[(name, 0) for name in ("innermost", "recurse", "recurse", "recurse", "<lambda>")],
        *[(name, 1) for name in ("through_c", "generator", "<lambda>")],
        *[(name, 2) for name in ("through_c", "places", "<module>")],
    ], whole
    assert whole[6].inward < whole[7].inward
    assert seen[2, ALL] == whole[:2]
    assert {frame.inward for frame in seen[ALL, 0]} == {0}
    assert {frame.inward for frame in seen[ALL, 3]} == {3}


def life():
    """Gives the hooks every moment that there is."""

    def generator():
        yield

    def climb(depth):
        # At some depth each of these calls is the first in a new chunk of the frame stack.
        generator()
        eval(compile("lambda: 0", f"<{depth}>", "eval"))()
        return depth and climb(depth - 1)

    def work():
        constructs(lambda *_: len(bytes(1000)))()

    climb(300)
    work()
    in_threads(work, 2)
    threading.Thread(target=probe.probe_allocate_for_ever, daemon=True).start()
    child = os.fork()
    if not child:
        in_threads(constructs(check), 1)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    assert ctypes.c_long.in_dll(probe, "probe_stacks_in_hooks").value > 1000


def version():
    print(len(stack()), probe.python_stack_hash(ALL) != 0, probe.python_unsupported())


globals()[sys.argv[1]]()
