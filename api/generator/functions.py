"""Builds the description of each function of one library."""

import re
from collections import defaultdict
from dataclasses import replace

from clang.cindex import Type as ClangType

from . import abi, resources
from .describe import Declared, Describer
from .headers import Headers
from .model import Function, Library
from .overlay import Overlay, OverlayError, matching

VARIANT = re.compile(
    r"(?P<base>.+?)(?:_v(?P<revision>\d+))?(?:_64|_internal)?(?P<per_thread>_pt(?:sz|ds))?"
)
POINTER_TYPEDEF = re.compile(r"PFN_(?P<base>.+)_v(?P<version>\d{4,})(?P<per_thread>_pt(?:sz|ds))?")
FOLLOWED_PARAMS = 32
MAX_WORDS = 45


def _variant(name: str) -> tuple[str, int, bool]:
    parts = VARIANT.fullmatch(name)
    assert parts
    return parts["base"], int(parts["revision"] or 1), bool(parts["per_thread"])


def _signature(function: ClangType) -> list[str]:
    return [argument.spelling for argument in function.get_canonical().argument_types()]


def _first_versions(headers: Headers) -> dict[str, int]:
    """The version from which a lookup by base name gives each function.

    The headers name a pointer type for each version of a function, but do not say which export
    it belongs to. Both come in order, so pair them from the newest, by signature.
    """
    versions = defaultdict(list)
    for name, typedef in headers.typedefs.items():
        if parts := POINTER_TYPEDEF.fullmatch(name):
            signature = _signature(typedef.get_canonical().get_pointee())
            key = parts["base"], bool(parts["per_thread"])
            versions[key].append((int(parts["version"]), signature))
    since = {}
    for name in sorted(headers.functions, key=_variant, reverse=True):
        base, _, per_thread = _variant(name)
        if not versions[base, per_thread]:
            continue
        signature = _signature(headers.functions[name].type)
        fitting = [pair for pair in versions[base, per_thread] if pair[1] == signature]
        if fitting:
            since[name] = max(fitting)[0]
            versions[base, per_thread].remove(max(fitting))
    return since


def describe_library(versions: list[Headers], overlay: Overlay) -> list[Function]:
    """A function that several versions have is described as the newest declares it."""
    describer = Describer(versions, overlay)
    headers, facts = versions[0], overlay.library
    cursors = {name: cursor for one in versions[::-1] for name, cursor in one.functions.items()}
    if "only" in facts:
        cursors = {name: cursors[name] for name in matching(facts["only"], list(cursors))}
    if "except" in facts:
        left_out = matching(facts["except"], list(cursors))
        cursors = {name: cursor for name, cursor in cursors.items() if name not in left_out}
    passed_over = sorted(
        name
        for name, cursor in cursors.items()
        if cursor.result_type.spelling != facts["result"] and name not in facts.get("void", ())
    )
    results = headers.constants(facts["result"])
    library = Library(
        facts["name"],
        facts["soname"],
        facts["prefix"],
        describer.type(headers.typedefs[facts["result"]]),
        results[facts["missing_result"]],
        headers.macros[facts["version"]],
        tuple(facts.get("symbol_versions", ())),
        tuple(passed_over),
        "only" in facts or "except" in facts,
        facts.get("watched", False),
    )
    since = _first_versions(headers)
    functions = []
    for name, cursor in cursors.items():
        if name in passed_over:
            continue
        base, _, per_thread = _variant(name)
        row = overlay.row("functions", [base])
        declared = [Declared(param.spelling, param.type) for param in cursor.get_arguments()]
        params, words = abi.place(describer.members([base], declared, are_params=True))
        too_far = any(param.followed for param in params[FOLLOWED_PARAMS:])
        if too_far or words.integer + words.floating + words.stack > MAX_WORDS:
            raise OverlayError(f"{name} has more arguments than a record holds")
        if library.is_watched and words.floating:
            raise OverlayError(f"{name} takes a float, which a watched call does not keep")
        effects = resources.effects(name, base, params, overlay)
        roles = {param.role for param in params}
        has_resource = roles & {"acquires", "releases"} or any(
            effect.kinds or effect.action.endswith("_primary") for effect in effects
        )
        flags = {
            "query": row.get("query"),
            "poll": row.get("poll"),
            "per_thread": per_thread,
            "ordered": has_resource and not row.get("light"),
            "sampled": row.get("sampled"),
            "sited": row.get("sited") or (row.get("light") and "acquires" in roles),
            "queues": row.get("queues"),
            "describes": row.get("light") or roles & {"described", "redescribed"},
        }
        functions.append(
            Function(
                name,
                base,
                library,
                params,
                tuple(flag for flag, is_set in flags.items() if is_set),
                tuple(overlay.classes(base) + ["query"] * bool(flags["query"])),
                row.get("hook", "none"),
                results[row["benign"]] if "benign" in row else 0,
                since.get(name, 0),
                words,
                tuple(effects),
                bool(row.get("frequent")) and not per_thread,
                library.symbol_versions[: 1 if row.get("newest_only") else None],
            )
        )
    overlay.check_all_matched()
    if "underscored" in facts:
        twins = matching(facts["underscored"], list(cursors))
        functions += [replace(one, name=f"__{one.name}") for one in functions if one.name in twins]
    return functions + [
        replace(function, name=f"__{function.name}_{release}")
        for function in functions
        for release in facts.get("releases", ())
    ]
