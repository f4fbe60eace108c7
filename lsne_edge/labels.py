"""Labels as people type them: one spelling for each, and never a control character."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from lsne_edge.errors import InputError, LimitError, UnknownLabelError
from lsne_edge.limits import MAX_BASE_CLASSES, MAX_LABEL_CHARS

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060\u00ad"))  # left behind by copying and pasting
_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def clean_label(text: str) -> str:
    """`text` with its accents composed and its white space tidied. Letter case is kept."""
    if not isinstance(text, str):
        raise InputError(f"A label is text, not a {type(text).__name__}.")
    label = " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())
    if not label:
        raise InputError("The label is empty. Give the class a name, such as mug.")
    if len(label) > MAX_LABEL_CHARS:
        raise LimitError(f"A label has at most {MAX_LABEL_CHARS} characters; this one has {len(label)}.")
    if any(unicodedata.category(char) in ("Cc", "Cs") or char in _DIRECTION_OVERRIDES for char in label):
        raise InputError(f"The label {label!a} holds a control character, or bytes that are not UTF-8.")
    return label


def label_key(label: str) -> str:
    """Equal for labels that name the same class, such as `Mug` and `mug`."""
    return unicodedata.normalize("NFKC", label).casefold()


def find_label(text: str, known: Iterable[str]) -> str | None:
    """The known label that `text` names, in its own spelling."""
    key = label_key(clean_label(text))
    return next((label for label in known if label_key(label) == key), None)


def require_label(text: str, known: list[str]) -> str:
    if label := find_label(text, known):
        return label
    offered = known if len(known) <= 12 else get_close_matches(text, known, 5, 0)
    hint = f"Did you mean one of: {', '.join(offered)}?" if offered else "Nothing has been taught yet."
    raise UnknownLabelError(f"There is no class {clean_label(text)!r}. {hint}")


def numbered_apart(labels: list[str]) -> list[str]:
    """Repeated names followed by their output's index: ImageNet has a crane that flies and one that lifts."""
    uses = Counter(map(label_key, labels))
    return [f"{label} ({i})" if uses[label_key(label)] > 1 else label for i, label in enumerate(labels)]


def read_labels(path: Path) -> list[str]:
    """One label a line, in UTF-8 or UTF-16. Blank lines are passed over."""
    try:
        if path.stat().st_size > 8 * MAX_LABEL_CHARS * MAX_BASE_CLASSES:
            raise LimitError(f"{path} is too large to be a list of at most {MAX_BASE_CLASSES} labels.")
        data = path.read_bytes()
        lines = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text. Save it again as UTF-8.") from error
    labels = []
    for number, line in enumerate(lines, 1):
        try:
            if line.translate(_INVISIBLE).strip("\x1a").strip():
                labels.append(clean_label(line))
        except InputError as error:
            raise type(error)(f"{path}, line {number}: {error}") from error
    return labels
