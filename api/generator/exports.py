"""The lists from which the agent makes its exports, and the versions that those carry."""

from collections.abc import Iterable

from .emit import BANNER
from .model import Function

NARROW_WORDS = 5


def _shape(function: Function) -> str:
    """A narrow function leaves an argument register free, for its binding."""
    words = function.words
    narrow = words.integer <= NARROW_WORDS and not words.floating and not words.stack
    return "narrow" if narrow and "by_caller" not in function.flags else "wide"


def _macro(name: str, items: Iterable[str]) -> str:
    return f"#define {name}" + "".join(f" \\\n\t{item}" for item in items) + "\n\n"


def _functions_h(functions: list[Function]) -> str:
    libraries = list(dict.fromkeys(function.library for function in functions))
    rows = [f"X({n}, {f.name}, {_shape(f)})" for n, f in enumerate(functions)]
    # The driver's names sort before all others.
    of_driver = sum(function.library == libraries[0] for function in functions)
    older = [(f, version) for f in functions for version in f.library.symbol_versions[1:]]
    passed_over = [name for library in libraries for name in library.passed_over]
    return "".join(
        [
            f"{BANNER}#ifndef CULENS_API_FUNCTIONS_H\n#define CULENS_API_FUNCTIONS_H\n\n",
            f"#define API_FUNCTION_COUNT {len(functions)}\n",
            f"#define API_OLDER_COUNT {len(older)}\n\n",
            "/* X(row in the table, name, the version that its exports have by default) */\n",
            _macro(
                "API_LIBRARIES(X)",
                (
                    f'X({n}, {library.name.upper()}, "{(*library.symbol_versions, "")[0]}")'
                    for n, library in enumerate(libraries)
                ),
            ),
            "/* X(row in the table, name, calling shape) */\n",
            _macro("API_DRIVER_FUNCTIONS(X)", rows[:of_driver]),
            _macro("API_FUNCTIONS(X)", ["API_DRIVER_FUNCTIONS(X)", *rows[of_driver:]]),
            "/* The same under older versions. X(index, name, calling shape, version) */\n",
            _macro(
                "API_OLDER_EXPORTS(X)",
                (f'X({n}, {f.name}, {_shape(f)}, "{v}")' for n, (f, v) in enumerate(older)),
            ),
            "/* These return no status, and do no work. */\n",
            _macro("API_PASSED_OVER", (f'"{name}",' for name in passed_over)),
            "#endif\n",
        ]
    )


def _version_script(functions: list[Function]) -> str:
    # The loader gives the first version to callers that ask for none, so that one has none.
    names: dict[str, list[str]] = {"CULENS": ["\tlocal: older_*;\n"]}
    for function in functions:
        for age, version in enumerate(function.library.symbol_versions):
            names.setdefault(version, []).extend([] if age else [f"\t{function.name};\n"])
    return BANNER + "".join(
        f"{version} {{\n{''.join(rows)}}};\n" for version, rows in names.items()
    )


def files(functions: list[Function]) -> dict[str, str]:
    return {"functions.h": _functions_h(functions), "versions.map": _version_script(functions)}
