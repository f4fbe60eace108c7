"""DINOv2 as a PyTorch module with the device's inputs and outputs, ready to be exported.

Parameters keep their publisher's names. Every rearrangement of them is traced into the graph, so the graph
can be stored without weights, and the device works those steps out once when it binds the publisher's file.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from lsne_edge.vision.cards import Card

GREY = 128.0  # taken off the pixels first, so that FP16 sums do not cancel


class PatchNetwork(nn.Module):
    """DINOv2 on any set of uint8 BGR patches (n, 588), given with their position embeddings (n, 384).

    The last layer works out only the first `wanted` tokens. The class token is the first of all.
    """

    def __init__(self, card: Card, weights: dict[str, Tensor], heads: int) -> None:
        super().__init__()
        self.card, self.heads, self.names = card, heads, list(weights)
        self.depth = sum(name.endswith("norm1.weight") for name in weights)
        self.width = len(weights["layernorm.weight"])

    def forward(
        self, patches: Tensor, positions: Tensor, wanted: Tensor, *values: Tensor
    ) -> tuple[Tensor, Tensor]:
        weights = dict(zip(self.names, values, strict=True))
        x = self._tokens(patches, positions, weights)
        for index in range(self.depth):
            prefix = f"encoder.layer.{index}."
            layer = {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
            rows = slice(wanted[0] if index == self.depth - 1 else None)
            x = x[rows] + self._attention(self._normalise(x, layer, "norm1"), layer, rows)
            # The first MLP's outliers cause three quarters of the error of an all-INT8 network.
            x = x + self._mlp(
                self._normalise(x, layer, "norm2"), layer, _linear if index else _precise_linear
            )
        x = self._normalise(x, weights, "layernorm")
        return x[0], x[1:]

    def _tokens(self, patches: Tensor, positions: Tensor, weights: dict[str, Tensor]) -> Tensor:
        """Scaling, channel order and normalisation all fold into the patch projection."""
        mean, std = 255 * torch.tensor(self.card.mean), 255 * torch.tensor(self.card.std)
        kernel = weights["embeddings.patch_embeddings.projection.weight"].permute(2, 3, 1, 0) / std[:, None]
        shift = (kernel * (GREY - mean[:, None])).sum((0, 1, 2))
        bias = weights["embeddings.patch_embeddings.projection.bias"] + shift
        kernel = kernel[:, :, [2, 1, 0]].reshape(-1, self.width)
        first = weights["embeddings.cls_token"][0] + weights["embeddings.position_embeddings"][0, :1]
        return torch.cat([first, _precise_linear(patches.float() - GREY, kernel, bias) + positions])

    def _normalise(self, x: Tensor, layer: dict[str, Tensor], name: str) -> Tensor:
        return functional.layer_norm(x, [self.width], layer[f"{name}.weight"], layer[f"{name}.bias"], 1e-6)

    def _attention(self, x: Tensor, layer: dict[str, Tensor], rows: slice) -> Tensor:
        size = self.width // self.heads
        scales = {"query": size**-0.5, "key": 1.0, "value": 1.0}
        weight, bias = (
            torch.cat([layer[f"attention.attention.{name}.{part}"] * scale for name, scale in scales.items()])
            for part in ("weight", "bias")
        )
        q, k, v = (
            _linear(x, weight.T, bias).reshape(-1, 3 * self.heads, size).transpose(0, 1).split(self.heads)
        )
        mixed = ((q[:, rows] @ k.transpose(1, 2)).softmax(-1) @ v).transpose(0, 1).reshape(-1, self.width)
        return _linear(mixed, *_scaled(layer, "attention.output.dense", "layer_scale1"))

    def _mlp(self, x: Tensor, layer: dict[str, Tensor], linear: Callable[..., Tensor]) -> Tensor:
        hidden = functional.gelu(linear(x, layer["mlp.fc1.weight"].T, layer["mlp.fc1.bias"]))
        return linear(hidden, *_scaled(layer, "mlp.fc2", "layer_scale2"))


def _scaled(layer: dict[str, Tensor], name: str, scale_name: str) -> tuple[Tensor, Tensor]:
    scale = layer[f"{scale_name}.lambda1"]
    return layer[f"{name}.weight"].T * scale, layer[f"{name}.bias"] * scale


def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Exported as Gemm, which the device may quantise."""
    return torch.addmm(bias, x, weight)


def _precise_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Exported as MatMul and Add, which the device leaves in floating point."""
    return x @ weight + bias
