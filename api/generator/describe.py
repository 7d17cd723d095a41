"""Describes C types and their members, with the meaning that the overlay adds."""

import re
from dataclasses import dataclass, replace

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from .headers import Headers, enum_constants
from .model import Member, Type
from .overlay import Overlay, OverlayError, Row, matching

ADDRESS = Type("address", "address", 8)
STRING = Type("string", "string", 8)
PLAIN_TYPES = {
    "address": ADDRESS,
    "bytes": Type("bytes", "byte_count", 8),
    "float": Type("float", "float", 4),
    "double": Type("float", "float", 8),
}
# Numbers whose type another argument tells, with the most bytes that each can have.
SCALARS = {"scale": 8, "element": 8, "number": 16}
SIGNED = {TypeKind.CHAR_S, TypeKind.SCHAR, TypeKind.SHORT, TypeKind.INT, TypeKind.LONG}
SIGNED |= {TypeKind.LONGLONG}
OPAQUE_TARGETS = {TypeKind.VOID, TypeKind.FUNCTIONPROTO, TypeKind.FUNCTIONNOPROTO}


@dataclass(frozen=True)
class Declared:
    name: str
    type: cindex.Type
    offset: int = 0


def _typedef_names(type_: cindex.Type) -> list[str]:
    """The names by which the headers know a type, outermost first."""
    names = []
    while (declaration := type_.get_declaration()).kind == CursorKind.TYPEDEF_DECL:
        names.append(declaration.spelling)
        type_ = declaration.underlying_typedef_type
    return names


def _pointee(type_: cindex.Type) -> cindex.Type:
    if type_.kind == TypeKind.INCOMPLETEARRAY:
        return type_.element_type
    while type_.kind != TypeKind.POINTER:
        type_ = type_.get_declaration().underlying_typedef_type
    return type_.get_pointee()


def _fields(record: cindex.Type, start: int = 0) -> list[Declared]:
    found = []
    for field in record.get_fields():
        offset = start + field.get_field_offsetof() // 8
        if field.spelling.isidentifier():
            found.append(Declared(field.spelling, field.type, offset))
        else:
            found += _fields(field.type.get_canonical(), offset)
    return found


def _named_values(constants: dict[str, int]) -> dict[int, str]:
    """The first name of each value: later ones are deprecated aliases."""
    named: dict[int, str] = {}
    for name, value in constants.items():
        named.setdefault(value & 0xFFFFFFFF, name)
    return named


def _enum(name: str, size: int, versions: list[dict[str, int]]) -> Type:
    """cuDNN 9 renumbered its statuses, but gave none of the old numbers another meaning."""
    named: dict[int, str] = {}
    for constants in versions:
        named |= {value: n for value, n in _named_values(constants).items() if value not in named}
    return Type(name, "enum", size, constants=tuple((n, value) for value, n in named.items()))


def _flags(name: str, size: int, constants: dict[str, int]) -> Type:
    """Values of several bits come first, so that a reader can take them greedily."""
    named = _named_values({k: v for k, v in constants.items() if not k.endswith(("_MASK", "_MAX"))})
    order = sorted(named, key=lambda value: (-value.bit_count(), value))
    return Type(name, "flags", size, constants=tuple((named[value], value) for value in order))


def _pointer(target: Type) -> Type:
    return Type("pointer", "pointer", 8, target)


def _case_bits(names: list[str], constants: dict[str, int]) -> int:
    if any(constants[name] >= 32 for name in names):
        raise OverlayError(f"a case among {names} is over 31")
    return sum({1 << constants[name] for name in names})


def _short_name(type_name: str, prefix: str) -> str:
    """CUevent is an event, and cudnnTensorDescriptor_t a tensor_desc."""
    if not type_name.startswith(prefix):
        return type_name.removeprefix(prefix.upper())
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z][a-z]+", type_name.removeprefix(prefix))
    return "_".join(words).lower().replace("descriptor", "desc")


class Describer:
    def __init__(self, versions: list[Headers], overlay: Overlay) -> None:
        self.versions = versions
        self.headers = versions[0]
        self.overlay = overlay
        self._records: dict[str, Type] = {}

    def type(self, declared: cindex.Type, fallback_name: str = "") -> Type:
        names = _typedef_names(declared)
        canonical = declared.get_canonical()
        row = self.overlay.row("types", names)
        name, size, kind = (names or [fallback_name])[0], canonical.get_size(), row.get("kind")
        if kind == "flags":
            return _flags(name, size, enum_constants(canonical))
        if kind in ("address", "opaque", "float"):
            return Type(kind, kind, size)
        if kind or (canonical.kind == TypeKind.POINTER and self._is_handle(canonical)):
            short = row.get("name", _short_name(name, self.overlay.library["prefix"]))
            constants = tuple(row.get("constants", {}).items())
            return Type(short, kind or "handle", size, constants=constants)
        if canonical.kind in (TypeKind.POINTER, TypeKind.INCOMPLETEARRAY):
            return self._pointer_type(_pointee(declared))
        if canonical.kind == TypeKind.ENUM:
            known = [one.constants(name) for one in self.versions if name in one.typedefs]
            return _enum(name, size, known or [enum_constants(canonical)])
        if canonical.kind == TypeKind.CONSTANTARRAY:
            element = self.type(declared.get_array_element_type())
            return Type("array", "array", size, element, canonical.get_array_size())
        if canonical.kind == TypeKind.RECORD:
            tag = canonical.get_declaration().spelling
            return self._record(canonical, names or [tag if tag.isidentifier() else fallback_name])
        if canonical.kind in (TypeKind.FLOAT, TypeKind.DOUBLE):
            return Type("float", "float", size)
        kind = "signed" if canonical.kind in SIGNED else "unsigned"
        return Type(kind, kind, size)

    @staticmethod
    def _is_handle(pointer: cindex.Type) -> bool:
        target = pointer.get_pointee()
        return bool(target.kind == TypeKind.RECORD and target.get_size() < 0)

    def _pointer_type(self, target: cindex.Type) -> Type:
        kind = target.get_canonical().kind
        if kind in OPAQUE_TARGETS:
            return ADDRESS
        return STRING if kind == TypeKind.CHAR_S else _pointer(self.type(target))

    def _record(self, record: cindex.Type, names: list[str]) -> Type:
        key = record.get_declaration().get_usr()
        if key not in self._records:
            union = record.get_declaration().kind == CursorKind.UNION_DECL
            members = self.members(names[-1:], _fields(record), are_params=False)
            kind = "union" if union else "struct"
            self._records[key] = Type(names[-1], kind, record.get_size(), members=members)
        return self._records[key]

    def members(
        self, owner: list[str], declared: list[Declared], are_params: bool
    ) -> tuple[Member, ...]:
        rows = [(one, self.overlay.row("members", owner, [one.name])) for one in declared]
        shown = [(one, row) for one, row in rows if are_params or not row.get("hidden")]
        siblings = [one for one, _ in shown]
        members = []
        for one, row in shown:
            try:
                members.append(self._member(owner[0], one, row, siblings, are_params))
            except OverlayError as error:
                raise OverlayError(f"{owner[0]}.{one.name}: {error}") from error
        return tuple(members)

    def _member(
        self, owner: str, one: Declared, row: Row, siblings: list[Declared], is_param: bool
    ) -> Member:
        def sibling(key: str) -> int:
            names = [other.name for other in siblings]
            found = [names.index(name) + 1 for name in row.get(key, "").split("|") if name in names]
            if key in row and not found:
                raise OverlayError(f"it has no sibling {row[key]}")
            return found[0] if found else 0

        selector = sibling("selector")
        choices = self.headers.constants(row["enum"]) if "enum" in row else {}
        selects_each = False
        if selector and row.get("as") not in SCALARS:
            enum = siblings[selector - 1].type.get_canonical()
            selects_each = enum.kind == TypeKind.POINTER
            choices = enum_constants(enum.get_pointee() if selects_each else enum)
        type_ = self._retype(self.type(one.type, f"{owner}:{one.name}"), row, choices)
        if selects_each and "length" in row and type_.target:
            element = Member("", type_, direction=row["direction"])
            type_ = _pointer(Type(type_.target.name, "struct", type_.size, members=(element,)))

        direction = "by_value"
        if is_param and type_.kind in ("pointer", "string"):
            direction = "in" if _pointee(one.type).is_const_qualified() else "out"
        if one.type.kind == TypeKind.INCOMPLETEARRAY and "length" not in row:
            direction = "by_value"
        direction = row.get("direction", direction)
        if type_.kind in ("pointer", "string") and direction == "by_value":
            type_ = ADDRESS
        if type_.kind == "string" and direction != "in" and "length" not in row:
            raise OverlayError("a string that the call writes needs a length")
        return Member(
            one.name,
            type_,
            one.offset,
            direction,
            row.get("role", "none"),
            sibling("length"),
            row.get("length_less", 0),
            selector,
            self._cases(one.name, row.get("cases"), choices),
        )

    @staticmethod
    def _cases(field: str, cases: str | bool | None, choices: dict[str, int]) -> int:
        if not cases:
            return 0
        if isinstance(cases, str):
            return _case_bits(matching(cases, list(choices)), choices)
        alike = [name for name in choices if name.replace("_", "").endswith(field.upper())]
        if len(alike) != 1:
            raise OverlayError(f"{len(alike)} constants end like it")
        return _case_bits(alike, choices)

    def _retype(self, type_: Type, row: Row, choices: dict[str, int]) -> Type:
        """Applies `as`, `flags` and `count`, to the target where the member is a pointer."""
        meaning = row.get("as", "")
        if meaning in self.overlay.sections.get("variants", {}):
            return _pointer(self._variant(meaning, choices))
        if meaning in SCALARS:
            return _pointer(Type(meaning, "scalar", SCALARS[meaning]))
        if "count" in row:
            target = type_.target or Type("unsigned", "unsigned", 1)
            return _pointer(
                Type("array", "array", target.size * row["count"], target, row["count"])
            )
        if meaning == "address":
            return replace(ADDRESS, size=type_.size)
        if type_.kind == "pointer" and type_.target:
            nested = type_.target.kind == "pointer"
            return _pointer(ADDRESS if nested else self._retype(type_.target, row, choices))
        if meaning == "bytes" and type_.kind in ("signed", "unsigned"):
            return Type("bytes", "byte_count", type_.size)
        if "flags" in row:
            return _flags(row["flags"], type_.size, self._flag_family(row["flags"]))
        return type_

    def _flag_family(self, family: str) -> dict[str, int]:
        if "*" not in family:
            return self.headers.constants(family)
        macros = self.headers.macros
        return {name: macros[name] for name in matching(family, list(macros))}

    def _variant(self, name: str, choices: dict[str, int]) -> Type:
        members = []
        for pattern, type_name in self.overlay.sections["variants"][name].items():
            type_ = PLAIN_TYPES.get(type_name) or self.type(self.headers.typedefs[type_name])
            cases = _case_bits(matching(pattern, list(choices)), choices)
            members.append(Member("", type_, cases=cases))
        size = max(member.type.size for member in members)
        return Type(name, "union", size, members=tuple(members))
