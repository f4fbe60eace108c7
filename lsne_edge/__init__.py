"""Show a robot an object for a few seconds and it knows it from then on."""

from lsne_edge.errors import LsneError
from lsne_edge.results import ClassInfo, Detection, Prediction, Report

__all__ = ["ClassInfo", "Detection", "LsneError", "Prediction", "Report"]
