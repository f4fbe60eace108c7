"""Every change to a memory, as a pure function from the old state to the new."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from lsne_edge.errors import ClashError, InputError, MemoryFileError
from lsne_edge.labels import clean_label, find_label, label_key, require_label
from lsne_edge.learning.base import Base
from lsne_edge.learning.lesson import lineage
from lsne_edge.memory.model import Memory, Pack, Taught
from lsne_edge.results import OnClash

log = logging.getLogger(__name__)


def names_for(memory: Memory, label: str, parent: str | None) -> tuple[str, str | None]:
    """The memory's own spelling of a label that is about to be taught, and of its parent."""
    label = find_label(label, memory.labels) or clean_label(label)
    if parent is None:
        return label, None
    parent = require_label(parent, memory.labels)
    if label in memory.base_labels:
        raise ClashError(f"{label!r} is a base class, and cannot be given a parent.")
    if label in lineage(parent, memory.parents):
        raise ClashError(f"{label!r} cannot be a kind of {parent!r}: it would be a kind of itself.")
    if memory.parents.get(label, parent) != parent:
        raise ClashError(f"{label!r} is already a kind of {memory.parents[label]!r}. Forget it to move it.")
    return label, parent


def add(memory: Memory, new: Taught) -> Memory:
    """A new class, or more views of one that is there."""
    label, parent = names_for(memory, new.label, new.parent)
    new = replace(new, label=label, parent=parent)
    old = memory.by_label.get(label)
    return _holding(memory, (memory.by_label | {label: old.merged(new) if old else new}).values())


def correct(memory: Memory, wrong: Taught) -> Memory:
    """Mistakes move a class's gate, and leave the head as it is."""
    require_label(wrong.label, memory.labels)
    return replace(add(memory, wrong), expansion=memory.expansion)


def forget(memory: Memory, label: str) -> Memory:
    """The children of a forgotten class move up. A base class loses only what was added to it."""
    label = require_label(label, memory.labels)
    if label not in memory.by_label:
        raise ClashError(f"{label!r} is a base class. To drop it, fit the base again without its folder.")
    heir = label if label in memory.base_labels else memory.parents.get(label)
    rest = (one for one in memory.taught if one.label != label)
    return _holding(memory, (replace(one, parent=heir) if one.parent == label else one for one in rest))


def rename(memory: Memory, old: str, new: str) -> Memory:
    old, new = require_label(old, memory.labels), clean_label(new)
    if (taken := find_label(new, memory.labels)) not in (None, old):
        raise ClashError(f"There is already a class {taken!r}. Choose another name, or forget that one.")
    names = {label: label for label in memory.labels} | {old: new}
    base = memory.base and replace(memory.base, labels=tuple(names[label] for label in memory.base_labels))
    return _holding(memory, _respelled(memory.taught, names), base)


def rebase(memory: Memory, base: Base, inner: int) -> Memory:
    """The taught classes on a new base. One that shares a label with it adds its views to that class."""
    in_base = {label_key(label): label for label in base.labels}
    kept = [one for one in memory.taught if one.frames or label_key(one.label) in in_base]
    names = {one.label: one.label for one in kept}
    names |= {label: in_base[label_key(label)] for label in memory.labels if label_key(label) in in_base}
    joined = {names[one.label] for one in kept} & set(base.labels)
    for label in sorted(joined):
        log.warning("%r was taught and is now a base class too. It keeps its taught views.", label)
    taught = [replace(one, parent=None) if one.label in joined else one for one in _respelled(kept, names)]
    return replace(_holding(replace(memory, inner=0), taught, base), inner=inner)


def pack(memory: Memory, labels: Sequence[str]) -> Pack:
    """The named taught classes, or all of them."""
    chosen = [require_label(label, memory.labels) for label in labels] or list(memory.by_label)
    taught = tuple(one for one in memory.taught if one.label in chosen and one.frames)
    if labels and (missing := set(chosen) - {one.label for one in taught}):
        raise ClashError(f"Only taught classes can be exported, and {min(missing)!r} is a base class.")
    if not taught:
        raise InputError("Nothing has been taught yet, so there is nothing to export.")
    return Pack(memory.card, taught)


def unpack(memory: Memory, incoming: Pack, on_clash: OnClash) -> tuple[Memory, list[str]]:
    """The memory with the pack's classes in it, and the labels that came in."""
    if on_clash not in ("refuse", "skip", "replace", "merge"):
        raise InputError(f"On a clash, choose refuse, skip, replace or merge, not {on_clash!r}.")
    if (incoming.card.identity, incoming.card.dim) != (memory.card.identity, memory.card.dim):
        raise MemoryFileError(
            f"These classes were taught with the extractor {incoming.card.name!r}, and this memory uses "
            f"another, {memory.card.name!r}. Teach them again here."
        )
    known = {label_key(label): label for label in memory.labels}
    clashes = [known[key] for one in incoming.taught if (key := label_key(one.label)) in known]
    if clashes and on_clash == "refuse":
        raise ClashError(
            f"This memory already has {', '.join(map(repr, clashes))}. "
            "Rename them here, or choose to skip, replace or merge them."
        )
    mentioned = [name for one in incoming.taught for name in (one.label, one.parent) if name]
    names = {one.label: one.label for one in incoming.taught}
    names |= {name: known[label_key(name)] for name in mentioned if label_key(name) in known}
    taught, arrived = dict(memory.by_label), []
    for one in _respelled(incoming.taught, names):
        if one.label in clashes:
            if on_clash == "skip":
                continue
            one = replace(one, parent=memory.parents.get(one.label))  # its place here stands
        old = taught.get(one.label) if on_clash == "merge" else None
        taught[one.label] = old.merged(one) if old else one
        arrived.append(one.label)
    try:
        return _holding(memory, taught.values()) if arrived else memory, arrived
    except ValueError as error:
        raise MemoryFileError(f"The class pack is damaged: {error}.") from error


def _respelled(taught: Iterable[Taught], names: dict[str, str]) -> list[Taught]:
    """The classes under new names. One whose parent has none stands alone from now on."""
    respelled = []
    for one in taught:
        if one.parent and one.parent not in names:
            log.warning("%r is no longer a kind of %r, which is not in this memory.", one.label, one.parent)
        respelled.append(replace(one, label=names[one.label], parent=names.get(one.parent or "")))
    return respelled


def _holding(memory: Memory, taught: Iterable[Taught], base: Base | None = None) -> Memory:
    """The memory with these classes, its head still to be trained."""
    ordered = tuple(sorted(taught, key=lambda one: label_key(one.label)))
    return replace(memory, taught=ordered, base=base or memory.base, expansion=None)
