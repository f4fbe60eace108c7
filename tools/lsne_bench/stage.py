"""The objects and places of the `scenes` benchmark, and how one trial casts them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from lsne_edge import simulation
from lsne_edge.arrays import Image
from lsne_edge.errors import InputError
from lsne_edge.simulation.raster import draw_solid
from lsne_edge.sources.images import class_folders, list_images, load_image

LAYOUT = (
    "Give --data DIR with DIR/cutouts/<kind><number>/ holding transparent pictures of one object from "
    "many sides, and DIR/backgrounds/ holding photos. See docs/recognition.md for where to get them."
)


@dataclass(frozen=True)
class Stage:
    name: str
    objects: dict[str, list[Image]]  # BGRA views
    backgrounds: list[Image]

    def half(self, which: int) -> "Stage":
        """Every other object and background: 1 is for tuning and 2 for reporting."""
        names = list(self.objects)[which - 1 :: 2]
        return Stage(
            self.name, {name: self.objects[name] for name in names}, self.backgrounds[which - 1 :: 2]
        )

    def cast(self, count: int, seed: int) -> tuple[list[str], list[str], list[str]]:
        """Objects to teach (kind by kind), their look-alikes, and strangers of kinds that are held back.

        Successive seeds hold back each kind in turn, and a second if there are objects to spare.
        """
        rng = np.random.default_rng(seed)
        kinds = sorted({kind_of(name) for name in self.objects})
        if len(kinds) < 2:
            raise InputError(f"Each half of the objects needs two kinds or more. {LAYOUT}")
        held = {kinds.pop(seed % len(kinds))}
        order = [kinds[index] for index in rng.permutation(len(kinds))]
        if sum(kind_of(name) in order[1:] for name in self.objects) >= count:
            held.add(order.pop(0))
        rest = [name for name in self.objects if kind_of(name) not in held]
        rest = [rest[index] for index in rng.permutation(len(rest))]
        taught = sorted(rest[:count], key=lambda name: order.index(kind_of(name)))
        alike = [name for name in rest[count:] if kind_of(name) in map(kind_of, taught)]
        return taught, alike, [name for name in self.objects if kind_of(name) in held]


def kind_of(name: str) -> str:
    return name.rstrip("0123456789").rstrip(" _-") or name


def load_stage(folder: Path) -> Stage:
    if not ((folder / "cutouts").is_dir() and (folder / "backgrounds").is_dir()):
        raise InputError(f"{folder} lacks cutouts/ or backgrounds/. {LAYOUT}")
    objects = {
        name: [
            cv2.cvtColor(np.asarray(Pillow.open(path).convert("RGBA")), cv2.COLOR_RGBA2BGRA) for path in paths
        ]
        for name, paths in class_folders(folder / "cutouts").items()
    }
    backgrounds = [load_image(path, at_least=640)[0] for path in list_images(folder / "backgrounds")]
    if len(backgrounds) < 4 or min(map(len, objects.values())) < 2:
        raise InputError(f"There must be four backgrounds, and two views of each object. {LAYOUT}")
    return Stage(f"{len(objects)} cut-out objects on {len(backgrounds)} backgrounds", objects, backgrounds)


def drawn_stage() -> Stage:
    def view(name: str, turn: int) -> Image:
        colour, alpha = draw_solid(simulation.OBJECTS[name](), 128, turn, 20)
        return np.dstack([colour, 255 * alpha]).clip(0, 255).astype(np.uint8)

    objects = {
        name: [view(name, turn) for turn in range(0, 360, 72)] for name in list(simulation.OBJECTS)[:6]
    }
    return Stage(
        "drawn objects and rooms", objects, [simulation.render(room)[0] for room in simulation.ROOMS]
    )
