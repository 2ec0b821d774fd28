"""Chooses the one value of a call that is safe and useful to read once the call has succeeded."""

from pathlib import Path

from clang.cindex import TypeKind

from . import gpu_work
from .headers import HeaderError, Parameter, Signature
from .type_words import scalar_word


def read_overrides(path: Path) -> dict[str, str]:
    lines = (line.partition("#")[0].split() for line in path.read_text().splitlines())
    return {words[0]: words[1] for words in lines if words}


def points_at_writable_value(parameter: Parameter) -> bool:
    canonical = parameter.type.get_canonical()
    if canonical.kind != TypeKind.POINTER:
        return False
    pointee = canonical.get_pointee()
    if pointee.is_const_qualified() or pointee.kind in (TypeKind.VOID, TypeKind.CHAR_S):
        return False
    return pointee.kind == TypeKind.ENUM or scalar_word(pointee) is not None


def pointee_size(parameter: Parameter) -> int:
    return int(parameter.type.get_canonical().get_pointee().get_size())


def choose(
    name: str, new: Signature, old: Signature | None, overrides: dict[str, str]
) -> Parameter | None:
    candidates = [p for p in new.parameters if points_at_writable_value(p)]
    override = overrides.get(name.removesuffix("_spt"))
    if override == "-" or gpu_work.queues(name) or not candidates:
        return None
    if override:
        candidates = [p for p in candidates if p.name == override]
        if not candidates:
            raise HeaderError(f"{name} has no out parameter {override}")
    index = [p.name for p in new.parameters].index(candidates[0].name)
    if len(candidates) > 1 and index > 0:
        names = ", ".join(p.name for p in candidates)
        raise HeaderError(f"{name} needs a line in metadata/out-values: {names}")
    if old and pointee_size(old.parameters[index]) != pointee_size(candidates[0]):
        return None
    return candidates[0]
