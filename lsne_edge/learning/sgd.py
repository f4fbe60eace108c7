"""The loss and the optimiser that every layer here is trained with."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lsne_edge.arrays import Floats, Ints

MOMENTUM = 0.9


def unit(x: Floats) -> Floats:
    """Rows scaled to length 1; a row of zeros stays so."""
    return x / np.sqrt(np.einsum("...i,...i->...", x, x) + 1e-12)[..., None]


def softmax(logits: Floats) -> Floats:
    """Probabilities along the last axis."""
    # The lower bound keeps clear of subnormal numbers, which slow every product they enter.
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -40))
    return odds / odds.sum(axis=-1, keepdims=True)


def log_sum_exp(logits: Floats) -> Floats:
    """The one logit that takes as much probability as all those along the last axis."""
    top = logits.max(axis=-1, keepdims=True)
    return top[..., 0] + np.log(np.exp(np.maximum(logits - top, -40)).sum(axis=-1))


def cross_entropy_gradient(logits: Floats, targets: Ints) -> Floats:
    """The gradient of the summed softmax cross-entropy with respect to logits (n, classes)."""
    gradient = softmax(logits)
    gradient[np.arange(len(targets)), targets] -= 1
    return gradient


class Sgd:
    """SGD with momentum and gradient dropout (Gen-LSNE, section 3.3), in place on `parameters`.

    g ← MOMENTUM·g + gradient + decay·w, then w ← w − rate·M·g, where the mask M is drawn afresh at
    each step and is 1 with probability `keep`.
    """

    def __init__(
        self,
        parameters: Sequence[Floats],
        rng: np.random.Generator,
        *,
        keep: float = 1.0,
        decay: float = 0.0,
    ) -> None:
        self.parameters, self.rng = parameters, rng
        self.keep, self.decay = keep, decay
        self.velocities = [np.zeros_like(parameter) for parameter in parameters]

    def step(self, gradients: Sequence[Floats], rate: float) -> None:
        for parameter, velocity, gradient in zip(self.parameters, self.velocities, gradients, strict=True):
            velocity *= MOMENTUM
            velocity += gradient
            if self.decay:
                velocity += self.decay * parameter
            update = np.float32(rate) * velocity
            if self.keep < 1:
                draws = np.frombuffer(self.rng.bytes(update.size), np.uint8).reshape(update.shape)
                update *= draws < round(256 * self.keep)
            parameter -= update
