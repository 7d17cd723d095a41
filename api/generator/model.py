"""The rows of the tables, before they are numbered. api/tables.h says what each column means."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Type:
    name: str
    kind: str
    size: int
    target: "Type | None" = None
    count: int = 0
    members: tuple["Member", ...] = ()
    constants: tuple[tuple[str, int], ...] = ()

    @property
    def followed(self) -> bool:
        """Whether a value of this type holds a pointer whose target is recorded."""
        return any(member.followed for member in self.members)


@dataclass(frozen=True)
class Member:
    name: str
    type: Type
    offset: int = 0
    direction: str = "by_value"
    role: str = "none"
    length: int = 0
    length_less: int = 0
    selector: int = 0
    cases: int = 0

    @property
    def followed(self) -> bool:
        return self.direction != "by_value" or self.type.followed


@dataclass(frozen=True)
class Library:
    name: str
    soname: str
    prefix: str
    result_type: Type
    missing_result: int
    version: int
    symbol_versions: tuple[str, ...]
    passed_over: tuple[str, ...]
    is_partial: bool
    is_watched: bool


@dataclass(frozen=True)
class Words:
    integer: int
    floating: int
    stack: int


@dataclass(frozen=True)
class Effect:
    action: str
    kinds: tuple[str, ...]
    operands: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Function:
    name: str
    base_name: str
    library: Library
    params: tuple[Member, ...]
    flags: tuple[str, ...]
    classes: tuple[str, ...]
    hook: str
    benign_result: int
    since: int
    words: Words
    effects: tuple[Effect, ...]
    frequent: bool
    symbol_versions: tuple[str, ...]
