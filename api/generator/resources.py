"""The kinds of resource, and what each function does to them. api/resources.h has the columns."""

from .emit import BANNER
from .model import Effect, Function, Member
from .overlay import OPERANDS, Overlay, OverlayError, Row

ACTIONS_BY_KEY = {"acquires": "acquire", "releases": "release"}
KIND_FLAGS = ("in_context", "counted", "address", "code", "part", "charged")
MAX_KINDS = 64


def _exists(members: tuple[Member, ...], path: list[str]) -> bool:
    for member in members:
        if member.name == path[0]:
            return len(path) == 1 or _exists((member.type.target or member.type).members, path[1:])
    return False


def _effect(function: str, params: tuple[Member, ...], row: Row) -> Effect:
    role = next((key for key in ACTIONS_BY_KEY if key in row), None)
    operands = {key: row[key] for key in OPERANDS if key in row}
    if role and "value" not in operands:
        operands["value"] = "|".join(param.name for param in params if param.role == role)
    for key, choices in operands.items():
        paths = choices.split("|")
        found = [path for path in paths if path.isdigit() or _exists(params, path.split("."))]
        if not found:
            raise OverlayError(f"{function} has no argument '{choices}' to be its {key}")
        operands[key] = found[0]
    return Effect(
        row.get("does") or ACTIONS_BY_KEY[role or ""],
        tuple(row[role].split("|")) if role else (),
        tuple(operands.items()),
    )


def effects(name: str, base: str, params: tuple[Member, ...], overlay: Overlay) -> list[Effect]:
    return [_effect(name, params, row) for row in overlay.rows("effects", [base])]


def _kind_row(name: str, row: Row) -> str:
    flags = " | ".join(f"KIND_IS_{flag.upper()}" for flag in KIND_FLAGS if row.get(flag)) or 0
    first, _, rest = row["one"].partition(" of ")
    many = row.get("many", f"{first}s of {rest}" if rest else f"{first}s")
    return (
        f'\t{{"{name}", "{row["one"]}", "{many}", "{row["release"]}", '
        f'"{row.get("handles", name)}", '
        f"KIND_{row.get('space', name).upper()}, PLACE_{row.get('place', 'none').upper()}, "
        f"{flags}}},\n"
    )


def _effect_row(function: str, effect: Effect, kinds: Row) -> str:
    if unknown := set(effect.kinds) - set(kinds):
        raise OverlayError(f"{function}: there is no kind {', '.join(sorted(unknown))}")
    bits = " | ".join(f"1ULL << KIND_{kind.upper()}" for kind in effect.kinds) or 0
    operands = ", ".join(f'[OPERAND_{key.upper()}] = "{path}"' for key, path in effect.operands)
    return f'\t{{"{function}", ACTION_{effect.action.upper()}, {bits}, {{{operands or 0}}}}},\n'


def files(functions: list[Function], kinds: Row) -> dict[str, str]:
    if len(kinds) > MAX_KINDS:
        raise OverlayError(f"there are more than {MAX_KINDS} kinds")
    rows = [
        _effect_row(function.name, effect, kinds)
        for function in functions
        for effect in function.effects
    ]
    names = "".join(f"\tKIND_{name.upper()},\n" for name in kinds)
    return {
        "kinds.h": f"{BANNER}#ifndef CULENS_API_KINDS_H\n#define CULENS_API_KINDS_H\n\n"
        f"enum kind {{\n{names}\tKINDS,\n}};\n\n#endif\n",
        "resources.c": f'{BANNER}#include "api/resources.h"\n\n'
        "const struct api_kind_row api_kinds[KINDS] = {\n"
        + "".join(_kind_row(name, row) for name, row in kinds.items())
        + f"}};\n\nconst struct api_effect api_effects[] = {{\n{''.join(rows)}}};\n\n"
        f"const size_t api_effect_count = {len(rows)};\n",
    }
