"""ONNX Runtime, imported with its telemetry off, and sessions tuned for each provider."""

import os
import re
from contextlib import redirect_stdout
from ctypes import CDLL
from ctypes.util import find_library
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from lsne_edge.errors import InputError, ModelError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; the runtime's own switch comes too late
try:
    import onnxruntime as ort
except ImportError as error:
    raise ModelError(
        f"ONNX Runtime cannot be loaded ({error}). In the lsne-edge folder, run: "
        'pip install ".[cpu]", or ".[gpu]" with an NVIDIA card. For a Jetson, see docs/jetson.md.'
    ) from error

PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
JETSON_RELEASE = Path("/etc/nv_tegra_release")
MAX_THREADS = 8  # one frame's matrices are too small to keep more cores busy
Session: TypeAlias = ort.InferenceSession


def built_providers() -> list[str]:
    """The providers compiled into this runtime, best first. They may still fail to load."""
    return [name for name, full_name in PROVIDERS.items() if full_name in ort.get_available_providers()]


def tensorrt_version() -> int:
    """0 without TensorRT. Asked first, since the runtime's own search fills the terminal with errors."""
    try:
        return CDLL(find_library("nvinfer") or "libnvinfer.so").getInferLibVersion()
    except OSError:
        return 0


def has_nvidia_gpu() -> bool:
    return JETSON_RELEASE.exists() or Path("/dev/nvidiactl").exists()


def thread_count() -> int:
    chosen = os.environ.get("LSNE_THREADS", "").strip()
    if not chosen:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MAX_THREADS)
    if not chosen.isdecimal() or not 0 < int(chosen) <= 256:
        raise InputError(f"LSNE_THREADS must be a number from 1 to 256, not {chosen!r}.")
    return int(chosen)


@cache
def hardware(provider: str) -> str:
    """What a prepared model depends on besides its weights: the runtime, the processor and the GPU."""
    files = [Path("/proc/cpuinfo")]
    if provider != "cpu":
        driver = Path("/proc/driver/nvidia")
        files += [JETSON_RELEASE, driver / "version", *sorted(driver.glob("gpus/*/information"))]
    text = "\n".join(path.read_text(errors="replace") for path in files if path.exists())
    facts = re.findall(r"^(?:model name|flags|Features|CPU part|Model|NVRM|# R\d).*", text, re.MULTILINE)
    if provider == "tensorrt":  # after an update, the runtime would build another engine without our check
        facts.append(f"TensorRT {tensorrt_version()}")
    return "\n".join([ort.__version__, *sorted(set(facts))])


def open_session(
    model: Path | bytes, provider: str = "cpu", settings: dict[str, Any] | None = None
) -> Session:
    """A session on this very provider: the runtime's silent fall-back to a lower one is an error."""
    options = ort.SessionOptions()
    options.log_severity_level = 4  # failures arrive as exceptions
    options.intra_op_num_threads = thread_count() if provider == "cpu" else 1
    options.enable_mem_pattern = provider != "cpu"  # a block for each size of cut-out makes memory creep up
    options.add_session_config_entry("session.force_spinning_stop", "1")  # spin within a frame, not between
    if "vnni" not in hardware("cpu"):  # signed 8-bit weights saturate on such x86 cores; unsigned are slower
        options.add_session_config_entry("session.x64quantprecision", "1")
    chain: list[Any] = [(PROVIDERS[provider], settings or {})]
    if provider != "cpu":
        with redirect_stdout(None):  # it prints what it cannot find, and standard output is for results
            ort.preload_dlls()
    if provider == "tensorrt":
        chain.append(PROVIDERS["cuda"])
    try:
        session = Session(model, options, providers=chain, enable_fallback=0)
    except Exception as error:  # the runtime's errors share no base
        raise ModelError(f"ONNX Runtime cannot open the model on {provider}: {error}") from error
    session.disable_fallback()
    if session.get_providers()[0] != PROVIDERS[provider]:
        raise ModelError(
            f"The {provider} provider did not load. Check the driver, and that CUDA and cuDNN are the "
            f"versions that ONNX Runtime {ort.__version__} was built for."
        )
    return session


def run_session(session: Session, inputs: dict[str, Any]) -> list[Any]:
    try:
        return session.run(None, inputs)
    except Exception as error:
        raise ModelError(f"The network failed on {session.get_providers()[0]}: {error}") from error
