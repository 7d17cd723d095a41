"""Reads an overlay, and keeps track of the patterns that never matched."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Row = dict[str, Any]

OPERANDS = (
    *("value", "bytes", "rows", "shape", "levels"),
    *("location", "device", "stream", "owner"),
    *("sort", "unit", "pitch", "factor"),
)
KNOWN_KEYS = {
    "types": {"kind", "name", "constants"},
    "functions": {
        "query",
        "poll",
        "benign",
        "hook",
        "sampled",
        "light",
        "sited",
        "queues",
        "frequent",
        "newest_only",
    },
    "effects": {"acquires", "releases", "does", *OPERANDS},
    "members": {
        *("hidden", "as", "flags", "count", "direction", "role"),
        *("length", "length_less", "selector", "cases", "enum"),
    },
}


class OverlayError(Exception):
    """The overlay does not fit the headers."""


class Overlay:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.sections: Row = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise OverlayError(f"{path.name}: {error}") from error
        self.library: Row = self.sections["library"]
        self._unmatched: set[tuple[str, str]] = set()
        for section, known in KNOWN_KEYS.items():
            for pattern, row in self._rows_of(section):
                if unknown := set(row) - known:
                    raise OverlayError(f"{path.name}: '{pattern}' has unknown keys {unknown}")
                self._expect(pattern)
        for pattern in self.sections.get("classes", {}).values():
            self._expect(pattern)

    def _rows_of(self, section: str) -> list[tuple[str, Row]]:
        """A pattern has a row, or a list of them."""
        return [
            (pattern, row)
            for pattern, rows in self.sections.get(section, {}).items()
            for row in (rows if isinstance(rows, list) else [rows])
        ]

    def _expect(self, pattern: str) -> None:
        self._unmatched |= {(pattern, glob) for glob in pattern.replace(".", "|").split("|")}

    def _matches(self, pattern: str, *names: list[str]) -> bool:
        """Each dotted part of the pattern must match one of the names given for it."""
        hits = [
            [glob for glob in part.split("|") if any(fnmatchcase(name, glob) for name in choices)]
            for part, choices in zip(pattern.split("."), names, strict=True)
        ]
        if all(hits):
            self._unmatched -= {(pattern, glob) for part in hits for glob in part}
        return all(hits)

    def rows(self, section: str, *names: list[str]) -> list[Row]:
        return [row for pattern, row in self._rows_of(section) if self._matches(pattern, *names)]

    def row(self, section: str, *names: list[str]) -> Row:
        return {key: value for row in self.rows(section, *names) for key, value in row.items()}

    def classes(self, function: str) -> list[str]:
        patterns: dict[str, str] = self.sections.get("classes", {})
        return [name for name, pattern in patterns.items() if self._matches(pattern, [function])]

    def check_all_matched(self) -> None:
        if self._unmatched:
            lines = (f"'{glob}' in '{pattern}'" for pattern, glob in sorted(self._unmatched))
            raise OverlayError(f"{self.path.name}: nothing matches\n  " + "\n  ".join(lines))


def matching(pattern: str, names: list[str]) -> list[str]:
    """The names that a pattern matches; each of its globs must match one."""
    found: list[str] = []
    for glob in pattern.split("|"):
        hits = [name for name in names if fnmatchcase(name, glob)]
        if not hits:
            raise OverlayError(f"nothing matches '{glob}'")
        found += hits
    return found
