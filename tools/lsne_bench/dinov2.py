"""DINOv2 as a PyTorch module with the device's inputs and outputs, ready to be exported.

Parameters keep their publisher's names. Every rearrangement of them is traced into the graph, so the graph
can be stored without weights, and the device works those steps out once when it binds the publisher's file.

Between the first layer and the last, tokens are turned by `building.rotation`. That changes no result, and
spreads the few huge channels that would otherwise use up INT8's range.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from lsne_edge.vision.cards import Card

GREY = 128.0  # taken off the pixels first, so that FP16 sums do not cancel

Weights = dict[str, Tensor]


class PatchNetwork(nn.Module):
    """DINOv2 on any set of uint8 BGR patches (n, 588), given with their turned position embeddings (n, 384).

    The last layer works out only the first `wanted` tokens. The class token is the first of all.
    """

    def __init__(self, card: Card, weights: Weights, heads: int) -> None:
        super().__init__()
        self.card, self.heads, self.names = card, heads, list(weights)
        self.depth = sum(name.endswith("norm1.weight") for name in weights)
        self.width = card.token_dim
        self.no_gain = torch.ones(self.width), torch.zeros(self.width)

    def forward(
        self, patches: Tensor, positions: Tensor, wanted: Tensor, *values: Tensor
    ) -> tuple[Tensor, Tensor]:
        weights = dict(zip(self.names, values, strict=True))
        x = self._tokens(patches, positions, weights)
        for index in range(self.depth):
            prefix = f"encoder.layer.{index}."
            layer = {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
            layer["rotation"] = weights["rotation"]
            rows = slice(wanted[0] if index == self.depth - 1 else None)
            x = x[rows] + self._attention(x, layer, rows)
            # In INT8, the first MLP's last layer would nearly double the patch tokens' error.
            x = x + self._mlp(x, layer, _linear if index else _precise_linear)
        turned_back = weights["rotation"].T * weights["layernorm.weight"]
        x = _linear(self._normalise(x), turned_back, weights["layernorm.bias"])
        return x[0], x[1:]

    def _tokens(self, patches: Tensor, positions: Tensor, weights: Weights) -> Tensor:
        """Scaling, channel order and normalisation all fold into the patch projection."""
        mean, std = 255 * torch.tensor(self.card.mean), 255 * torch.tensor(self.card.std)
        kernel = weights["embeddings.patch_embeddings.projection.weight"].permute(2, 3, 1, 0) / std[:, None]
        shift = (kernel * (GREY - mean[:, None])).sum((0, 1, 2))
        bias = weights["embeddings.patch_embeddings.projection.bias"] + shift
        kernel = kernel[:, :, [2, 1, 0]].reshape(-1, self.width)
        first = weights["embeddings.cls_token"][0] + weights["embeddings.position_embeddings"][0, :1]
        first, kernel, bias = (part @ weights["rotation"] for part in (first, kernel, bias))
        return torch.cat([first, _precise_linear(patches.float() - GREY, kernel, bias) + positions])

    def _attention(self, x: Tensor, layer: Weights, rows: slice) -> Tensor:
        size = self.width // self.heads
        scales = {"query": size**-0.5, "key": 1.0, "value": 1.0}
        weight, bias = (
            torch.cat([layer[f"attention.attention.{name}.{part}"] * scale for name, scale in scales.items()])
            for part in ("weight", "bias")
        )
        qkv = self._read(x, layer, "norm1", weight, bias)
        q, k, v = qkv.reshape(-1, 3 * self.heads, size).transpose(0, 1).split(self.heads)
        mixed = ((q[:, rows] @ k.transpose(1, 2)).softmax(-1) @ v).transpose(0, 1).reshape(-1, self.width)
        return _linear(mixed, *_written(layer, "attention.output.dense", "layer_scale1"))

    def _mlp(self, x: Tensor, layer: Weights, last: Callable[..., Tensor]) -> Tensor:
        hidden = functional.gelu(
            self._read(x, layer, "norm2", layer["mlp.fc1.weight"], layer["mlp.fc1.bias"])
        )
        return last(hidden, *_written(layer, "mlp.fc2", "layer_scale2"))

    def _read(self, x: Tensor, layer: Weights, norm: str, weight: Tensor, bias: Tensor) -> Tensor:
        """A layer norm and a linear layer on turned tokens. The norm's gain and offset go into the layer."""
        turned = (weight * layer[f"{norm}.weight"]) @ layer["rotation"]
        return _linear(self._normalise(x), turned.T, bias + weight @ layer[f"{norm}.bias"])

    def _normalise(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, [self.width], *self.no_gain, eps=1e-6)


def _written(layer: Weights, name: str, scale_name: str) -> tuple[Tensor, Tensor]:
    """A linear layer that adds to the turned tokens, with its layer scale folded in."""
    turn = layer[f"{scale_name}.lambda1"][:, None] * layer["rotation"]
    return layer[f"{name}.weight"].T @ turn, layer[f"{name}.bias"] @ turn


def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Exported as Gemm, which the device may quantise."""
    return torch.addmm(bias, x, weight)


def _precise_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Exported as MatMul and Add, which the device leaves in floating point."""
    return x @ weight + bias
