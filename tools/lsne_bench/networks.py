"""The extractors as PyTorch modules with the device's inputs and outputs, ready to be exported.

Parameters keep their publisher's names. Every rearrangement of them is traced into the graph, so the graph
can be stored without weights, and the device works those steps out once when it binds the publisher's file.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lsne_edge.vision.cards import Card


class PatchNetwork(nn.Module):
    """DINOv2 on any set of patches: uint8 BGR patches (n, 588) and their positions (n, 384) go in."""

    def __init__(self, card: Card, weights: dict[str, Tensor], heads: int) -> None:
        super().__init__()
        self.card, self.heads, self.names = card, heads, list(weights)
        self.depth = sum(name.endswith("norm1.weight") for name in weights)
        self.width = len(weights["layernorm.weight"])

    def forward(self, patches: Tensor, positions: Tensor, *values: Tensor) -> tuple[Tensor, Tensor]:
        weights = dict(zip(self.names, values, strict=True))
        x = self._tokens(patches, positions, weights)
        for index in range(self.depth):
            prefix = f"encoder.layer.{index}."
            layer = {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
            x = x + self._attention(self._normalise(x, layer, "norm1"), layer)
            x = x + self._mlp(self._normalise(x, layer, "norm2"), layer)
        x = self._normalise(x, weights, "layernorm")
        return x[0], x[1:]

    def _tokens(self, patches: Tensor, positions: Tensor, weights: dict[str, Tensor]) -> Tensor:
        mean, std = torch.tensor(self.card.mean), torch.tensor(self.card.std)
        kernel = weights["embeddings.patch_embeddings.projection.weight"].permute(2, 3, 1, 0) / std[:, None]
        shift = (kernel * mean[:, None]).sum((0, 1, 2))
        bias = weights["embeddings.patch_embeddings.projection.bias"] - shift
        kernel = kernel[:, :, [2, 1, 0]].reshape(-1, self.width) / 255
        first = weights["embeddings.cls_token"][0] + weights["embeddings.position_embeddings"][0, :1]
        return torch.cat([first, patches.float() @ kernel + bias + positions])

    def _normalise(self, x: Tensor, layer: dict[str, Tensor], name: str) -> Tensor:
        return functional.layer_norm(x, [self.width], layer[f"{name}.weight"], layer[f"{name}.bias"], 1e-6)

    def _attention(self, x: Tensor, layer: dict[str, Tensor]) -> Tensor:
        size = self.width // self.heads
        scales = {"query": size**-0.5, "key": 1.0, "value": 1.0}
        weight, bias = (
            torch.cat([layer[f"attention.attention.{name}.{part}"] * scale for name, scale in scales.items()])
            for part in ("weight", "bias")
        )
        q, k, v = (x @ weight.T + bias).reshape(-1, 3 * self.heads, size).transpose(0, 1).split(self.heads)
        mixed = ((q @ k.transpose(1, 2)).softmax(-1) @ v).transpose(0, 1).reshape(-1, self.width)
        return _linear(mixed, layer, "attention.output.dense", layer["layer_scale1.lambda1"])

    def _mlp(self, x: Tensor, layer: dict[str, Tensor]) -> Tensor:
        hidden = functional.gelu(x @ layer["mlp.fc1.weight"].T + layer["mlp.fc1.bias"])
        return _linear(hidden, layer, "mlp.fc2", layer["layer_scale2.lambda1"])


def _linear(x: Tensor, layer: dict[str, Tensor], name: str, scale: Tensor) -> Tensor:
    return x @ (layer[f"{name}.weight"].T * scale) + layer[f"{name}.bias"] * scale
