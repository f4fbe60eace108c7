"""Runs a prepared model on its provider, behind one interface."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.errors import ModelError
from lsne_edge.vision.cards import Card
from lsne_edge.vision.runtime import open_session, ort, run_session

MAX_PATCHES = 2048
Runner = Callable[[dict[str, Any]], list[Floats]]


def open_runner(model: Path, card: Card, provider: str, precision: str) -> Runner:
    if provider == "cuda" and card.patch:
        return Replayer(model, precision)
    settings: dict[str, Any] = {}
    if provider == "tensorrt":
        settings = _tensorrt_settings(model.parent, card, precision)
    elif provider == "cuda":
        settings = _cuda_settings(precision)
    session, turn = open_session(model, provider, settings), threading.Lock()

    def run(inputs: dict[str, Any]) -> list[Floats]:
        with turn:  # runs that overlap each take working memory, which the runtime never gives back
            return run_session(session, inputs)

    return run


def probe(provider: str) -> None:
    """Raise ModelError unless the provider can run the runtime's own one-node example."""
    from onnxruntime.datasets import get_example

    session = open_session(Path(get_example("sigmoid.onnx")), provider)
    run_session(session, {x.name: np.zeros(x.shape, np.float32) for x in session.get_inputs()})


def _cuda_settings(precision: str) -> dict[str, Any]:
    return {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": int(precision != "fp32")}


def _tensorrt_settings(folder: Path, card: Card, precision: str) -> dict[str, Any]:
    settings = {
        "trt_fp16_enable": precision == "fp16",
        "trt_layer_norm_fp32_fallback": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(folder),
    }
    if card.patch:  # one profile covers every patch count, so the engine is never rebuilt
        for bound, count in {"min": 1, "opt": 1024, "max": MAX_PATCHES}.items():
            shapes = f"patches:{count}x{3 * card.patch**2},positions:{count}x{card.token_dim}"
            settings[f"trt_profile_{bound}_shapes"] = shapes
    return settings


class Replayer:
    """Runs a patch network as CUDA graphs, which replace some two hundred kernel launches with one.

    A CUDA graph has fixed shapes and belongs to one thread. So one is captured for each of a few sizes at
    the start, inputs are padded to the next size with patches that attention ignores, and a single worker
    makes every call.
    """

    SIZES = (135, 263, 519, 1031, MAX_PATCHES + 7)  # with the class token, multiples of 8 for tensor cores

    def __init__(self, model: Path, precision: str) -> None:
        self._worker = ThreadPoolExecutor(1, "cuda")
        self._graphs: dict[int, tuple[Any, Any, dict[str, Any], dict[str, Any]]] = {}
        self._on_worker(self._capture, model, precision)

    def __call__(self, inputs: dict[str, Any]) -> list[Floats]:
        return self._on_worker(self._replay, inputs)

    def _on_worker(self, job: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._worker.submit(job, *arguments).result()
        except Exception as error:
            raise ModelError(f"The network failed on the GPU: {error}") from error

    def _capture(self, model: Path, precision: str) -> None:
        self._session = open_session(model, "cuda", _cuda_settings(precision) | {"enable_cuda_graph": 1})
        widths = {x.name: x.shape[-1] for x in self._session.get_inputs()}
        for size in reversed(self.SIZES):
            host = {
                "patches": np.zeros((size, widths["patches"]), np.uint8),
                "positions": np.zeros((size, widths["positions"]), np.float32),
                "padding": np.zeros(size + 1, np.float32),
            }
            device = {name: ort.OrtValue.ortvalue_from_numpy(array, "cuda") for name, array in host.items()}
            binding, options = self._session.io_binding(), ort.RunOptions()
            options.add_run_config_entry("gpu_graph_id", str(size))
            for name, value in device.items():
                binding.bind_ortvalue_input(name, value)
            for output in self._session.get_outputs():
                shape = [length if isinstance(length, int) else size for length in output.shape]
                device[output.name] = ort.OrtValue.ortvalue_from_shape_and_type(shape, np.float32, "cuda")
                binding.bind_ortvalue_output(output.name, device[output.name])
            self._session.run_with_iobinding(binding, options)
            self._graphs[size] = binding, options, host, device

    def _replay(self, inputs: dict[str, Any]) -> list[Floats]:
        count = len(inputs["patches"])
        binding, options, host, device = self._graphs[next(size for size in self.SIZES if size >= count)]
        host["patches"][:count], host["positions"][:count] = inputs["patches"], inputs["positions"]
        host["padding"][: count + 1], host["padding"][count + 1 :] = 0, -np.inf
        for name, array in host.items():
            device[name].update_inplace(array)
        self._session.run_with_iobinding(binding, options)
        return [device["embedding"].numpy(), device["tokens"].numpy()[:count]]
