"""Gen-LSNE's own backbone: VGG-19 up to fc6, with the pretrained fc7 as the first layer to fine-tune."""

from collections.abc import Sequence

import numpy as np
import torch
from torchvision.models import VGG, VGG19_Weights, vgg19

from lsne_bench.features import Backbone
from lsne_bench.papers.device import device
from lsne_edge.arrays import Floats, Image
from lsne_edge.errors import ModelError

WEIGHTS = VGG19_Weights.IMAGENET1K_V1


class Vgg(Backbone):
    def __init__(self, network: VGG) -> None:
        fc7 = network.classifier[3]
        self.fc7 = [fc7.weight.detach().numpy().T, fc7.bias.detach().numpy()]
        self.name, self.dim = "VGG-19", fc7.in_features
        network.classifier = network.classifier[:2]
        self._network = network.eval().to(device())

    @classmethod
    def pretrained(cls) -> "Vgg":
        try:
            return cls(vgg19(weights=WEIGHTS))
        except (OSError, RuntimeError) as error:
            raise ModelError(
                f"VGG-19 could not be downloaded ({error}). "
                f"Put {WEIGHTS.url} into {torch.hub.get_dir()}/checkpoints, or choose another --model."
            ) from error

    @torch.no_grad()
    def run(self, images: Sequence[Image]) -> Floats:
        planes = (torch.tensor(np.ascontiguousarray(image[..., ::-1])).permute(2, 0, 1) for image in images)
        batch = torch.stack([WEIGHTS.transforms()(one.to(device())) for one in planes])
        return self._network(batch).cpu().numpy()
