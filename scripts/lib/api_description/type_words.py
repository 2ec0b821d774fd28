"""The description's word for each C type, and the enums and structs behind those words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from clang.cindex import Cursor, CursorKind, Type, TypeKind

from .headers import HeaderError, Headers

SIGNED = (
    TypeKind.CHAR_S,
    TypeKind.SCHAR,
    TypeKind.SHORT,
    TypeKind.INT,
    TypeKind.LONG,
    TypeKind.LONGLONG,
)
UNSIGNED = (TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG)
FLOATING = (TypeKind.FLOAT, TypeKind.DOUBLE)
STATUS = ("enum.hipError_t", "enum.hsa_status_t")

# Extensions declare further values of a core enum in enums of their own, often nameless.
EXTENSION_LABELS = {
    "hsa_status_t": r"HSA_(EXT_)?STATUS_",
    "hsa_agent_info_t": r"HSA_(AMD|EXT)_AGENT_INFO_",
    "hsa_region_info_t": r"HSA_AMD_REGION_INFO_",
}


@dataclass(frozen=True)
class Field:
    name: str
    word: str
    offset: int
    size: int

    @property
    def alignment(self) -> int:
        return 1 if self.word.startswith("bytes") else self.size


def scalar_word(canonical: Type) -> str | None:
    for letter, kinds in (("i", SIGNED), ("u", UNSIGNED), ("f", FLOATING)):
        if canonical.kind in kinds:
            return f"{letter}{canonical.get_size() * 8}"
    simple = {
        TypeKind.VOID: "void",
        TypeKind.BOOL: "bool",
        TypeKind.POINTER: "ptr",
        TypeKind.LVALUEREFERENCE: "ptr",
    }
    return "ptr" if is_handle(canonical) else simple.get(canonical.kind)


def is_handle(canonical: Type) -> bool:
    if canonical.kind != TypeKind.RECORD or canonical.get_size() != 8:
        return False
    return [field.spelling for field in canonical.get_fields()] == ["handle"]


def is_string(canonical: Type) -> bool:
    pointee = canonical.get_pointee()
    return bool(pointee.kind == TypeKind.CHAR_S and pointee.is_const_qualified())


def round_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


def verify_layout(name: str, fields: list[Field], size: int) -> None:
    """A C struct of just these fields must be laid out like the real one."""
    end = 0
    for field in fields:
        if round_up(end, field.alignment) != field.offset:
            raise HeaderError(f"flattening {name} moves its field {field.name}")
        end = field.offset + field.size
    if round_up(end, max(field.alignment for field in fields)) != size:
        raise HeaderError(f"flattening {name} changes its size")


class TypeWords:
    """Names types, and remembers the enums and structs that it named."""

    def __init__(self, headers: Headers) -> None:
        self._headers = headers
        self._enums: dict[str, Cursor] = {}
        self._structs: dict[str, list[Field]] = {}
        self._typedef_names: dict[int, str] = {}
        for name, typedef in headers.typedefs.items():
            declaration = typedef.underlying_typedef_type.get_canonical().get_declaration()
            self._typedef_names.setdefault(declaration.hash, name)

    def argument(self, c_type: Type) -> str:
        return "str" if is_string(c_type.get_canonical()) else self.value(c_type)

    def result(self, c_type: Type) -> str:
        word = self.value(c_type)
        return "status" if word in STATUS else word

    def value(self, c_type: Type) -> str:
        canonical = self._enum_behind(c_type).get_canonical()
        if word := scalar_word(canonical):
            return word
        declaration = canonical.get_declaration()
        name = self._typedef_names.get(declaration.hash, declaration.spelling)
        if canonical.kind == TypeKind.ENUM and canonical.get_size() == 4:
            self._enums[name] = declaration
            return f"enum.{name}"
        if canonical.kind == TypeKind.ENUM:
            return self.value(declaration.enum_type)
        if declaration.kind == CursorKind.STRUCT_DECL:
            self._structs[name] = list(self._flatten(canonical, "", 0))
            verify_layout(name, self._structs[name], canonical.get_size())
            return f"struct.{name}"
        raise HeaderError(f"no word for the type {c_type.spelling}")

    def _enum_behind(self, c_type: Type) -> Type:
        """HSA passes some enums through an integer typedef, such as hsa_queue_type32_t."""
        sized = re.fullmatch(r"(hsa_\w+)32_t", c_type.spelling)
        typedef = self._headers.typedefs.get(f"{sized[1]}_t") if sized else None
        return c_type if typedef is None else typedef.type

    def _flatten(self, record: Type, prefix: str, base: int) -> Iterator[Field]:
        for field in record.get_fields():
            canonical = field.type.get_canonical()
            kind = canonical.get_declaration().kind
            name, size = prefix + (field.spelling or "value"), canonical.get_size()
            offset = base + field.get_field_offsetof() // 8
            if kind == CursorKind.UNION_DECL or canonical.kind == TypeKind.CONSTANTARRAY:
                yield Field(name, f"bytes{size}", offset, size)
            elif kind == CursorKind.STRUCT_DECL and not is_handle(canonical):
                yield from self._flatten(canonical, f"{name}_", offset)
            else:
                yield Field(name, self.value(field.type), offset, size)

    def argument_class(self, c_type: Type) -> str:
        """How a value travels in a call; equal classes can share a wrapper."""
        word = self.value(c_type)
        if word.startswith("struct."):
            fields = self._structs[word.removeprefix("struct.")]
            return ",".join(f"{field.word[0] == 'f'}{field.size}" for field in fields)
        return "void" if word == "void" else f"{word[0] == 'f'}{c_type.get_size()}"

    def definitions(self) -> Iterator[str]:
        for name in sorted(self._enums):
            labels = (f"{label}={value}" for value, label in self._labels(name).items())
            yield " ".join(("enum", name, *labels))
        for name, fields in sorted(self._structs.items()):
            yield " ".join(("struct", name, *(f"{field.name}:{field.word}" for field in fields)))

    def _labels(self, name: str) -> dict[int, str]:
        constants = list(self._enums[name].get_children())
        if pattern := EXTENSION_LABELS.get(name):
            others = (c for enum in self._headers.enums for c in enum.get_children())
            constants += [c for c in others if re.match(pattern, c.spelling)]
        labels: dict[int, str] = {}
        for constant in constants:
            if constant.kind == CursorKind.ENUM_CONSTANT_DECL:
                signed = (constant.enum_value + 2**31) % 2**32 - 2**31
                labels.setdefault(signed, constant.spelling)
        return labels
