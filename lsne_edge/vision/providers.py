"""ONNX Runtime sessions, tuned for each provider. This is the only module that imports the runtime."""

import os
from pathlib import Path

from lsne_edge.errors import ModelError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; the runtime's own switch comes too late
try:
    import onnxruntime as ort
except ImportError as error:
    raise ModelError("ONNX Runtime is missing. In the project's folder run: pip install '.[cpu]'") from error


def open_session(model: Path | bytes) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("LSNE_THREADS") or 0)
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
