"""Training both fully connected layers: the base network of Gen-LSNE's Appendix A, and Soft-Dis.

The robot only ever trains new rows, in NumPy. These two retrain up to 17 million weights for VGG-19,
so they are in PyTorch, which uses a GPU when there is one.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lsne_bench.papers.device import device, repeat
from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.base import Base, standardise
from lsne_edge.learning.expansion import Expansion, Recipe
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.hidden import BATCH, DECAY, POWER, RATE
from lsne_edge.learning.sgd import MOMENTUM

Layers = list[Floats]  # matrix (d, h), offset (h,), weight (K, h), bias (K,)
MIXTURES = 20
SOFT_RATE, TEMPERATURE = 3e-3, 2.0


def fine_tune(classes: Sequence[Floats], first: Layers, steps: int, seed: int) -> Layers:
    """Appendix A's training on each class's embeddings, from the `first` layer and a random last one."""
    rng = np.random.default_rng(seed)
    last = [0.01 * rng.standard_normal((len(classes), len(first[1]))), np.zeros(len(classes))]
    rates = RATE * (1 - np.arange(steps) / steps) ** POWER
    return _descend([*first, *last], classes, max(1, BATCH // len(classes)), rates, seed, decay=DECAY)


def train_base(classes: Sequence[Floats], first: Layers, steps: int, seed: int) -> Base:
    """The product's frozen base around those layers, with the paper's 20 mixtures for each class."""
    mixtures = tuple(fit_mixture(x, MIXTURES) for x in classes)
    matrix, offset, weight, bias = fine_tune(classes, first, steps, seed)
    labels = tuple(map(str, range(len(classes))))
    return Base("hidden", labels, mixtures, matrix, offset, weight, bias, np.zeros_like(offset))


def soft_distil(base: Base, start: Expansion, classes: Sequence[Floats], recipe: Recipe) -> Layers:
    """Section 4.2.2: the same expansion, but every weight moves, held back only by a distillation loss."""
    unlinked = np.zeros((len(base.weight), len(start.inner_offset)))
    layers = [
        np.hstack([base.matrix, start.inner_matrix]),
        np.hstack([base.offset, start.inner_offset]),
        np.vstack([np.hstack([base.weight, unlinked]), start.weight]),
        np.hstack([base.bias, start.bias]),
    ]
    rates = SOFT_RATE * (1 - np.arange(recipe.steps) / recipe.steps)
    teacher = [base.matrix, base.offset, base.weight, base.bias]
    return _descend(layers, classes, recipe.batch, rates, recipe.seed, keep=recipe.keep, teacher=teacher)


def _descend(
    layers: Layers,
    classes: Sequence[Floats],
    each: int,
    rates: Floats,
    seed: int,
    *,
    decay: float = 0.0,
    keep: float = 1.0,
    teacher: Layers | None = None,
) -> Layers:
    """SGD with momentum and gradient dropout, on batches that hold `each` samples of every class."""
    torch.manual_seed(seed)
    sizes = np.array([len(x) for x in classes])
    targets = np.repeat(np.arange(len(classes)), each)
    batches = np.random.default_rng(seed).integers(sizes[targets], size=(len(rates), len(targets)))
    batches += (np.cumsum(sizes) - sizes)[targets]
    x, labels = _floats(standardise(np.concatenate(classes))), _ints(targets)
    wanted = (_logits(list(map(_floats, teacher)), x) / TEMPERATURE).softmax(1) if teacher else None
    weights = _floats(np.concatenate([layer.ravel() for layer in layers])).requires_grad_()
    velocity = torch.zeros_like(weights)

    def unpack() -> list[Tensor]:
        parts = weights.split([layer.size for layer in layers])
        return [part.view(layer.shape) for part, layer in zip(parts, layers, strict=True)]

    def step(batch: Tensor, rate: Tensor) -> None:
        logits = _logits(unpack(), x[batch])
        loss = functional.cross_entropy(logits, labels)
        if wanted is not None:
            old = logits[:, : wanted.shape[1]] / TEMPERATURE
            loss = loss + TEMPERATURE**2 * functional.cross_entropy(old, wanted[batch])
        (gradient,) = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            torch.add(gradient.add_(weights, alpha=decay), velocity, alpha=MOMENTUM, out=velocity)
            masked = gradient.uniform_().lt_(keep).mul_(velocity) if keep < 1 else velocity
            weights.addcmul_(masked, rate, value=-1)

    repeat(step, _ints(batches), _floats(rates))
    return [part.detach().cpu().numpy() for part in unpack()]


def _logits(layers: Sequence[Tensor], x: Tensor) -> Tensor:
    matrix, offset, weight, bias = layers
    return functional.linear(torch.addmm(offset, x, matrix).relu(), weight, bias)


def _floats(array: Floats) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device())


def _ints(array: Ints) -> Tensor:
    return torch.tensor(array, device=device())
