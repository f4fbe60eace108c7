"""What an experiment is asked to do."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from lsne_edge.errors import InputError

Scale = TypeVar("Scale", bound=Any)


@dataclass(frozen=True)
class Job:
    name: str
    out: Path
    data: Path | None = None
    quick: bool = False
    ray: str | None = None
    model: str | None = None
    changes: tuple[str, ...] = ()  # "key=value", for `scale`

    def scale(self, full: Scale, quick: Scale) -> Scale:
        """One of two dataclasses of counts and tuples of counts, with the user's `--set` changes."""
        scale = quick if self.quick else full
        for change in self.changes:
            key, _, text = change.partition("=")
            if key not in vars(scale):
                raise InputError(f"{self.name} has no setting {key!r}. It has {', '.join(vars(scale))}.")
            many = isinstance(getattr(scale, key), tuple)
            words = [word.strip() for word in text.split(",")] if many else [text.strip()]
            if not all(word.isdecimal() and int(word) > 0 for word in words):
                wanted = "whole numbers above 0, with commas between" if many else "a whole number above 0"
                raise InputError(f"--set {key} takes {wanted}, not {text!r}.")
            scale = replace(scale, **{key: tuple(sorted(set(map(int, words)))) if many else int(text)})
        return scale
