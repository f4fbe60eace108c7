"""Cards: what identifies a feature extractor, and how pictures are prepared for it."""

import json
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from lsne_edge.errors import InputError

DEFAULT_MODEL = "dinov2-small"
SHIPPED = Path(str(files("lsne_models")))
MAX_SIDE = 2048
COLOUR_BINS = 11
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Card:
    """Enough to reopen an extractor. `Card(**asdict(card))` survives JSON."""

    name: str
    identity: str  # the same on every machine and precision; differs when embeddings would
    dim: int
    patch: int  # side of a patch token in pixels; 0 for a network that sees whole frames only
    sha256: str  # of the weights file
    repository: str = ""  # where a shipped extractor's weights are published
    revision: str = ""
    file: str = ""  # where a user's own extractor is kept
    width: int = 224
    height: int = 224
    crop: float | None = None  # share of the short side kept about the centre; None: the whole view
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    bgr: bool = False
    colour: float = 0.0  # length of the colour histogram that ends a patch network's embedding

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", tuple(self.mean))
        object.__setattr__(self, "std", tuple(self.std))
        if not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise ValueError("sha256 must be 64 hexadecimal digits")
        if not all(isinstance(side, int) and 0 < side <= MAX_SIDE for side in (self.width, self.height)):
            raise ValueError(f"the size must be from 1 to {MAX_SIDE} pixels")
        if self.file and self.patch:
            raise ValueError("only a shipped extractor has patch tokens")
        if self.crop is not None and not 0 < self.crop <= 1:
            raise ValueError("crop must be above 0 and at most 1")
        if len(self.mean) != 3 or not all(0 <= value <= 1 for value in self.mean):
            raise ValueError("mean must be three numbers from 0 to 1, on the scale where white is 1")
        if len(self.std) != 3 or not all(0 < value <= 1 for value in self.std):
            raise ValueError("std must be three numbers above 0 and at most 1, on the scale where white is 1")

    @property
    def token_dim(self) -> int:
        """The width of a patch token, and of the part of the embedding that the network makes."""
        return self.dim - COLOUR_BINS**2 if self.patch else self.dim

    @property
    def graph(self) -> Path:
        """A shipped extractor's weight-free graph."""
        return SHIPPED / f"{self.name}.onnx"


def shipped_cards() -> dict[str, Card]:
    cards = (Card(**json.loads(path.read_bytes())) for path in sorted(SHIPPED.glob("*.card.json")))
    return {card.name: card for card in cards}


def find_card(model: str | Path | None = None) -> Card:
    """The card of a shipped extractor, by name, or of the user's own ONNX file."""
    shipped = shipped_cards()
    name = str(model or DEFAULT_MODEL)
    if name in shipped:
        return shipped[name]
    if not Path(name).expanduser().is_file():
        raise InputError(f"There is no model {name!r}. Choose {', '.join(shipped)}, or an ONNX file.")
    from lsne_edge.vision.adopt import keep_extractor

    return keep_extractor(Path(name).expanduser())
