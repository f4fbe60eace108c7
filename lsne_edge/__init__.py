"""Show a robot an object for a few seconds and it knows it from then on."""

from typing import TYPE_CHECKING, Any

from lsne_edge.errors import LsneError
from lsne_edge.results import ClassInfo, Detection, Prediction, Report

if TYPE_CHECKING:
    from lsne_edge.recognizer import Recognizer

__all__ = ["ClassInfo", "Detection", "LsneError", "Prediction", "Recognizer", "Report"]


def __getattr__(name: str) -> Any:
    """Imports the recogniser, and NumPy with it, only when it is wanted."""
    if name != "Recognizer":
        raise AttributeError(f"module 'lsne_edge' has no attribute {name!r}")
    from lsne_edge.recognizer import Recognizer

    return Recognizer
