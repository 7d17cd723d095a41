"""Where the x86-64 System V calling convention puts each argument."""

from dataclasses import replace

from .model import Member, Type, Words
from .overlay import OverlayError

REGISTERS = {"integer": 6, "floating": 8}
WORD = 8
LARGEST_IN_REGISTERS = 16


def _holds_float(type_: Type) -> bool:
    element = [type_.target] if type_.kind == "array" and type_.target else []
    parts = [member.type for member in type_.members] + element
    return type_.kind == "float" or any(_holds_float(part) for part in parts)


def _preferred_area(param: Member) -> str:
    if param.type.kind == "float":
        return "floating"
    if param.type.size > LARGEST_IN_REGISTERS:
        return "stack"
    if _holds_float(param.type):
        raise OverlayError(f"{param.name}: a small struct of floats by value is not supported")
    return "integer"


def place(params: tuple[Member, ...]) -> tuple[tuple[Member, ...], Words]:
    """Gives each parameter its offset in the argument words."""
    used = {"integer": 0, "floating": 0, "stack": 0}
    places = []
    for param in params:
        area, words = _preferred_area(param), -(-param.type.size // WORD)
        if area in REGISTERS and used[area] + words > REGISTERS[area]:
            area = "stack"
        places.append((area, used[area]))
        used[area] += words
    start = {"integer": 0, "floating": used["integer"], "stack": used["integer"] + used["floating"]}
    placed = (
        replace(param, offset=(start[area] + word) * WORD)
        for param, (area, word) in zip(params, places, strict=True)
    )
    return tuple(placed), Words(**used)
