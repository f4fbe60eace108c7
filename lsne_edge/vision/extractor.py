"""The frozen network that turns pictures into embeddings and patch tokens, on the best provider."""

import logging
from pathlib import Path

from lsne_edge.arrays import Floats, Image, Mask
from lsne_edge.errors import InputError, ModelError
from lsne_edge.vision import runtime
from lsne_edge.vision.cards import Card, shipped_cards
from lsne_edge.vision.network import Network
from lsne_edge.vision.preparing import PrecisionError, checked_weights, prepared
from lsne_edge.vision.resize import TOKENS, fit

log = logging.getLogger(__name__)


class Extractor:
    """Safe to share between threads. The first one on a device downloads and prepares the model.

    `check` is the worst cosine to FP32 that preparing found, and `problems` what kept it from running faster.
    """

    def __init__(
        self, card: Card, *, weights: Path | None = None, provider: str = "auto", precision: str = "auto"
    ) -> None:
        if not card.file and card != shipped_cards().get(card.name):
            raise ModelError(f"This version of lsne-edge does not have the extractor {card.identity!r}.")
        choices = _choices(card, provider, precision)
        if weights:
            checked_weights(card, weights)
        self.card = card
        self.problems: list[str] = []
        self._network, self.check = self._open_first(choices)
        self.provider, self.precision = self._network.provider, self._network.precision
        self.on_gpu = self.provider != "cpu"
        if provider == "auto" and runtime.built_providers() == ["cpu"] and runtime.has_nvidia_gpu():
            self.problems.append(
                "There is an NVIDIA GPU, but this ONNX Runtime is the CPU build. Uninstall onnxruntime and "
                'onnxruntime-gpu, then run pip install ".[gpu]". For a Jetson, see docs/jetson.md.'
            )
        if self.problems and not self.on_gpu:
            log.warning("Running on the CPU in %s. %s", self.precision, " ".join(self.problems))

    def _open_first(self, choices: list[tuple[str, str]]) -> tuple[Network, float]:
        while True:
            provider, precision = choices.pop(0)
            try:
                return prepared(self.card, provider, precision)
            except ModelError as error:
                if not isinstance(error, PrecisionError):
                    choices = [choice for choice in choices if choice[0] != provider]
                if not choices:
                    raise
                self.problems.append(str(error))

    def embed(self, image: Image) -> Floats:
        """(dim,) for the whole of a picture of any size."""
        return self.describe(self.fit(image))

    def fit(self, image: Image, tokens: int = TOKENS) -> Image:
        """The picture at the network's size: for a patch network, at most `tokens` whole patches."""
        return fit(image, self.card, tokens)

    def run(self, pixels: Image, keep: Mask | None = None) -> tuple[Floats, Floats]:
        """The embedding (dim,) and the patch tokens (n, token_dim), row by row, of a fitted picture.

        Only the patches marked in `keep` (rows, cols) enter the network, and the cost follows their count.
        """
        return self._network(pixels, keep)

    def describe(self, pixels: Image, keep: Mask | None = None) -> Floats:
        """The embedding of `run`, to within rounding, without the work that only the tokens need."""
        return self._network(pixels, keep, tokens=False)[0]


def _choices(card: Card, provider: str, precision: str) -> list[tuple[str, str]]:
    """The providers and precisions to try, best first."""
    if provider != "auto" and provider not in runtime.PROVIDERS:
        raise InputError(f"There is no provider {provider!r}. Choose auto, {', '.join(runtime.PROVIDERS)}.")
    built = runtime.built_providers()
    if provider != "auto" and provider not in built:
        raise ModelError(f'This ONNX Runtime has no {provider} provider. Install the GPU build: ".[gpu]".')
    if provider == "auto" and "tensorrt" in built and not runtime.tensorrt_version():
        built.remove("tensorrt")
    offered = []
    for name in built if provider == "auto" else [provider]:
        reduced = ["fp16"] if name != "cpu" else ["int8"] if card.patch else []
        offered += [(name, kind) for kind in [*reduced, "fp32"]]
    if precision == "auto" and card.file:  # the user's own network must give the answers they know
        precision = "fp32"
    choices = [choice for choice in offered if precision in ("auto", choice[1])]
    if not choices:
        kinds = ", ".join(sorted({kind for _, kind in offered}))
        raise InputError(f"{card.name} does not run in {precision!r} here. Choose auto, {kinds}.")
    return choices
