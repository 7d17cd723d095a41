"""The lists from which the agent makes its exports, and the versions that those carry."""

from collections.abc import Iterable

from .emit import BANNER
from .model import Function

NARROW_WORDS = 5


def _shape(function: Function) -> str:
    """A narrow function leaves an argument register free, for its binding."""
    words = function.words
    narrow = words.integer <= NARROW_WORDS and not words.floating and not words.stack
    return "narrow" if narrow else "wide"


def _unversioned_shape(function: Function, of_driver: bool) -> str:
    """A library's own row has to know its caller. A watched function has versioned stubs only."""
    return "none" if function.library.is_watched else _shape(function) if of_driver else "wide"


def _versioned(functions: list[Function], watched: bool) -> list[tuple[Function, str]]:
    """Stubs and bindings lie in this order, so those in use together share their cache lines."""
    chosen = [function for function in functions if function.library.is_watched == watched]
    exports = [(function, version) for function in chosen for version in function.symbol_versions]
    return sorted(exports, key=lambda export: (not export[0].frequent, export[1]))


def _even_stack_words(function: Function) -> int:
    return function.words.stack + function.words.stack % 2


def _macro(name: str, items: Iterable[str]) -> str:
    return f"#define {name}" + "".join(f" \\\n\t{item}" for item in items) + "\n\n"


def _functions_h(functions: list[Function]) -> str:
    libraries = list(dict.fromkeys(function.library for function in functions))
    # The driver's names sort before all others.
    of_driver = sum(function.library == libraries[0] for function in functions)
    rows = [
        f"X({n}, {f.name}, {_unversioned_shape(f, n < of_driver)})" for n, f in enumerate(functions)
    ]
    versioned, watched = _versioned(functions, False), _versioned(functions, True)
    stack_sizes = sorted({_even_stack_words(f) for f, _ in watched})
    passed_over = [name for library in libraries for name in library.passed_over]
    partial = sum(library.is_partial << n for n, library in enumerate(libraries))
    return "".join(
        [
            f"{BANNER}#ifndef CULENS_API_FUNCTIONS_H\n#define CULENS_API_FUNCTIONS_H\n\n",
            f"#define API_FUNCTION_COUNT {len(functions)}\n",
            f"#define API_VERSIONED_COUNT {len(versioned)}\n",
            f"#define API_WATCHED_COUNT {len(watched)}\n\n",
            _macro("API_LIBRARIES", (f"LIBRARY_{one.name.upper()}," for one in libraries)),
            "/* A bit for each library of which only some functions are traced, by choice. */\n",
            f"#define API_PARTIAL_LIBRARIES {partial:#x}\n\n",
            "/* X(row in the table, name, calling shape) */\n",
            _macro("API_DRIVER_FUNCTIONS(X)", rows[:of_driver]),
            _macro("API_FUNCTIONS(X)", ["API_DRIVER_FUNCTIONS(X)", *rows[of_driver:]]),
            "/* X(index, name, calling shape, symbol version) */\n",
            _macro(
                "API_VERSIONED_EXPORTS(X)",
                (f'X({n}, {f.name}, {_shape(f)}, "{v}")' for n, (f, v) in enumerate(versioned)),
            ),
            "/* X(index, name, stack words rounded up to an even number, symbol version) */\n",
            _macro(
                "API_WATCHED_EXPORTS(X)",
                (
                    f'X({n}, {f.name}, {_even_stack_words(f)}, "{v}")'
                    for n, (f, v) in enumerate(watched)
                ),
            ),
            _macro("API_WATCHED_STACK_WORDS(X)", (f"X({words})" for words in stack_sizes)),
            "/* These return no status, and do no work. */\n",
            _macro("API_PASSED_OVER", (f'"{name}",' for name in passed_over)),
            "#endif\n",
        ]
    )


def _version_script(functions: list[Function]) -> str:
    """The first version is for callers that ask for none. With none, it would match any."""
    names = "".join(
        f"\t{f.name};\n" for f in functions if f.symbol_versions and not f.library.is_watched
    )
    versions = dict.fromkeys(v for f in functions for v in f.library.symbol_versions)
    # An old glibc's start-up files would export the last two.
    local = "local:\n\tversioned_*;\n\t_init;\n\t_fini;\n"
    first = "CULENS {\n" + (names and "global:\n" + names) + local + "};\n"
    return BANNER + first + "".join(f"{version} {{}};\n" for version in versions)


def files(functions: list[Function]) -> dict[str, str]:
    return {"functions.h": _functions_h(functions), "versions.map": _version_script(functions)}
