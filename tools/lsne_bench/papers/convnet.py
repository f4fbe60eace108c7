"""The all-convolutional network of Dutt's Table 1, and its training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lsne_bench.papers.device import device, repeat
from lsne_edge.arrays import Image, Ints

SIDE, SHIFT, BATCH = 32, 4, 256
RATE, DROPOUT, DECAY = 4e-3, 0.1, 0.05
RATE_WIDTH = 96  # the width at which RATE holds
OPEN_BIAS = 4.0
ASSUMPTIONS = [
    f"AdamW with weight decay {DECAY} and batches of {BATCH}. The rate peaks at {RATE} × √({RATE_WIDTH}/N) "
    "after a tenth of the steps, then falls linearly to zero.",
    f"Dropout {DROPOUT} after each max-pooling. Rate and dropout are from `convnet-settings`.",
    f"Random flips and shifts of up to {SHIFT} pixels. Convolutions are padded to keep their size.",
    f"He initialisation. The last convolution starts small, with a bias of {OPEN_BIAS}, so that its ReLU "
    "shuts off no class. The layer `fc` is a softmax without weights.",
    "An epoch is as many images as the whole training set, so every training size gets as many updates.",
]


@dataclass(frozen=True)
class Task:
    train: Image  # (n, 32, 32, 3)
    train_labels: Ints
    test: Image
    test_labels: Ints

    @property
    def classes(self) -> int:
        return int(self.train_labels.max()) + 1

    def balanced(self, size: int, seed: int) -> Ints:
        """Indices of about `size` training images, equally many of each class."""
        order = np.random.default_rng(seed).permutation(len(self.train))
        each = max(1, size // self.classes)
        return np.concatenate([order[self.train_labels[order] == k][:each] for k in range(self.classes)])


class Pooled(nn.Conv2d):
    """Convolution, ReLU and 3×3 max-pooling. Bias and ReLU commute with the maximum, and cost less after."""

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        x = functional.max_pool2d(functional.conv2d(x, self.weight, padding=2), 3, stride=2, padding=1)
        return (x + self.bias.to(x.dtype)[:, None, None]).relu_()


class Network(nn.Module):
    def __init__(self, width: int, classes: int, dropout: float = DROPOUT, bias: float = OPEN_BIAS) -> None:
        super().__init__()
        self.width = width
        self.body = nn.Sequential(
            *(Pooled(3, width, 5), nn.Dropout(dropout)),
            *(Pooled(width, 2 * width, 5), nn.Dropout(dropout)),
            *(nn.Conv2d(2 * width, 2 * width, 3, padding=1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(2 * width, 2 * width, 1), nn.ReLU(inplace=True)),
        )
        self.last = nn.Conv2d(2 * width, classes, 1)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.constant_(parameter, bias if name == "last.bias" else 0)
            elif name.startswith("body"):
                nn.init.kaiming_normal_(parameter)
            else:
                nn.init.normal_(parameter, std=0.01)

    def forward(self, images: Tensor) -> Tensor:
        """Logits of uint8 images (n, 32, 32, 3)."""
        x = ((images.float() - 120) / 64).permute(0, 3, 1, 2)
        with torch.autocast("cuda", torch.bfloat16, enabled=x.is_cuda, cache_enabled=False):
            return self.last(self.body(x)).relu().mean((2, 3), dtype=torch.float32)

    def split(self, parents: Ints) -> "Network":
        """A network for finer classes, each of which starts as a copy of its superclass."""
        fine = Network(self.width, len(parents))
        state = self.state_dict()
        fine.load_state_dict(state | {name: state[name][parents] for name in ("last.weight", "last.bias")})
        return fine


def train(network: Network, task: Task, epochs: float, among: Ints | None = None, rate: float = RATE) -> None:
    """Trains on the task's images, or those `among` them, drawing from PyTorch's global generator."""
    on = device()
    among = np.arange(len(task.train)) if among is None else among
    images = torch.as_tensor(task.train[among], device=on)
    mirror = torch.as_tensor(np.pad(np.arange(SIDE), SHIFT, "reflect"), device=on)
    labels = torch.as_tensor(task.train_labels[among], device=on)
    batch = min(BATCH, max(1, len(task.train) // 4))
    steps = max(1, round(epochs * len(task.train) / batch))
    order = torch.cat([torch.randperm(len(among)) for _ in range(steps * batch // len(among) + 1)])
    peak = rate * (RATE_WIDTH / network.width) ** 0.5
    rates = np.interp((np.arange(steps) + 0.5) / steps, [0, 0.1, 1], [0, peak, 0])

    network.to(on, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    now = torch.tensor(peak, device=on)
    optimiser = torch.optim.AdamW(
        network.parameters(), now, (0.9, 0.99), weight_decay=DECAY, fused=True, capturable=now.is_cuda
    )
    pixels = torch.arange(SIDE, device=on)

    def step(chosen: Tensor, scheduled: Tensor) -> None:
        rows, columns = mirror[torch.randint(2 * SHIFT + 1, (2, batch, 1), device=on) + pixels]
        columns = torch.where(torch.rand(batch, 1, device=on) < 0.5, columns, SIDE - 1 - columns)
        views = images[chosen[:, None, None], rows[:, :, None], columns[:, None, :]]
        optimiser.zero_grad()
        functional.cross_entropy(network(views), labels[chosen]).backward()
        now.copy_(scheduled)
        optimiser.step()

    repeat(step, order[: steps * batch].view(steps, batch).to(on), torch.tensor(rates, device=on).float())


@torch.no_grad()
def score(network: Network, task: Task) -> dict[str, float]:
    """Test accuracy in percent, and how many classes the last ReLU has silenced for every image."""
    network.eval()
    logits = torch.cat([network(part) for part in torch.as_tensor(task.test, device=device()).split(BATCH)])
    right = logits.argmax(1).cpu().numpy() == task.test_labels
    return {"accuracy": 100 * float(right.mean()), "dead": int((logits.amax(0) == 0).sum())}


def from_scratch(
    tasks: dict[str, Task],
    task: str,
    width: int,
    epochs: int,
    seed: int,
    size: int | None = None,
    rate: float = RATE,
    **layers: Any,
) -> dict[str, float]:
    """One trial: a new network, trained on all of a task or on `size` of its images."""
    torch.manual_seed(seed)
    chosen = tasks[task]
    network = Network(width, chosen.classes, **layers)
    train(network, chosen, epochs, chosen.balanced(size, seed) if size else None, rate)
    return score(network, chosen)


def from_coarse(tasks: tuple[Task, Task], width: int, epochs: int, shares: list[float], seed: int) -> Any:
    """One trial: fine networks trained for `shares` of the epochs, from scratch and from a coarse one."""
    torch.manual_seed(seed)
    fine, coarse = tasks
    parents = np.zeros(fine.classes, int)
    parents[fine.train_labels] = coarse.train_labels
    parent = Network(width, coarse.classes)
    train(parent, coarse, epochs)

    def finish(network: Network, share: float) -> dict[str, float]:
        train(network, fine, share * epochs)
        return score(network, fine)

    return {
        "coarse": score(parent, coarse),
        "split": [finish(parent.split(parents), share) for share in shares],
        "scratch": [finish(Network(width, fine.classes), share) for share in [*shares, 1 + shares[-1]]],
    }
