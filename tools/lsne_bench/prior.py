"""Builds an extractor's world prior from photos of everyday things and of hands. No labels are drawn.

Which patches show the thing is learned from where photographers put it. That gives cut-outs, and
pasting those on other photos gives examples of one thing in different places.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from sklearn.covariance import shrunk_covariance
from sklearn.linear_model import Ridge

from lsne_bench.pasting import Shot, shoot
from lsne_bench.sweep import progress
from lsne_edge.arrays import Floats, Image
from lsne_edge.learning.base import fit_base, standardise
from lsne_edge.learning.novelty import fit_metric
from lsne_edge.memory import format
from lsne_edge.memory.prior import Prior, Probes, read_out
from lsne_edge.sources.images import class_folders, list_images, load_image
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.cutout import embed_object, refine
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.patches import Look, look, side_of

PHOTOS, CUTOUTS, HANDS = 14, 8, 400  # the first two for each category
SHARES = ((0.45, 0.7), (0.22, 0.5))  # each cut-out is pasted once near and once far
PEOPLE, CLUTTER = "Faces", "BACKGROUND"  # how Caltech-101's folders of these begin
COLOUR = 0.7  # its weight in deciding what is unknown, since lamps differ more than these photos' light
KEY_WIDTH, STEPS, WAYS = 64, 900, 8

Photos = dict[str, list[Image]]


class Pasted(NamedTuple):
    tokens: Floats  # (patches, d)
    cover: Floats  # (patches,) the cut-out's share of each
    embedding: Floats  # of the cut-out, as recognition would show it


def build_prior(model: str, things: Path, hands: Path | None) -> bytes:
    extractor, rng = Extractor(find_card(model)), np.random.default_rng(0)
    folders = class_folders(things)
    photos = {name: [load_image(path)[0] for path in paths[:PHOTOS]] for name, paths in folders.items()}
    steps = progress(photos.items(), "Looking at photos", len(photos))
    if not extractor.card.patch:
        return _encoded({name: [extractor.embed(image) for image in images] for name, images in steps}, None)
    if hands is None:
        raise FileNotFoundError(f"{model} locates objects, so its prior needs --hands too")
    looks = {name: [look(extractor, image) for image in images] for name, images in steps}
    objectness = fit_objectness(
        [one for name in looks if not name.startswith(CLUTTER) for one in looks[name]]
    )
    places = [image for name, images in photos.items() if not name.startswith(PEOPLE) for image in images]
    pasted = {
        name: paste(extractor, cut_outs(photos[name], looks[name], objectness)[:CUTOUTS], places, rng)
        for name in progress(photos, "Pasting things", len(photos))
        if not name.startswith(CLUTTER)
    }
    paths = list_images(hands)
    chosen = [paths[index] for index in rng.permutation(len(paths))[: HANDS // 2]]
    people = paste(extractor, [cut_hand(load_image(path)[0], rng) for path in chosen], places, rng)
    return assemble(looks, pasted, people, objectness)


def assemble(
    looks: dict[str, list[Look]], pasted: dict[str, list[Pasted]], hands: list[Pasted], objectness: Floats
) -> bytes:
    faces = [one for name in pasted if name.startswith(PEOPLE) for one in pasted[name]]
    others = [one for name in pasted if not name.startswith(PEOPLE) for one in pasted[name]]
    probes = Probes(
        *fit_keys([some for some in pasted.values() if some]),
        objectness,
        fit_people([kind for kind in (hands, faces) if kind], others),
    )
    classes = {name: [one.embedding for one in (*looks[name], *pasted.get(name, ()))] for name in looks}
    return _encoded(classes | {"hands": [one.embedding for one in hands[:40]]}, probes, fit_steady(others))


def fit_objectness(looks: Sequence[Look]) -> Floats:
    """First the middle of a photo against its border, then twice more on that probe's own answers."""
    x, y = [], []
    for one in looks:
        rows, cols, _ = one.tokens.shape
        sides = np.full((rows, cols), -1)
        sides[1:-1, 1:-1] = 0
        sides[rows // 3 : rows - rows // 3, cols // 3 : cols - cols // 3] = 1
        x.append(one.tokens[sides != 0][::2])
        y.append(sides[sides != 0][::2])
    for penalty in (1.0, 0.1, 0.1):
        ridge = Ridge(penalty * sum(map(len, y)) / x[0].shape[1]).fit(np.concatenate(x), np.concatenate(y))
        probe = np.append(ridge.coef_, ridge.intercept_).astype(np.float32)
        x = [one.tokens.reshape(-1, len(probe) - 1)[::3] for one in looks]
        y = [np.sign(_thing(one.tokens, probe)).ravel()[::3] for one in looks]
    return probe


def cut_outs(images: Sequence[Image], looks: Sequence[Look], objectness: Floats) -> list[Image]:
    """BGRA pictures of the things that stand clear of their backgrounds."""
    found = []
    for image, one in zip(images, looks, strict=True):
        side = _thing(one.tokens, objectness)
        if 0.1 < (side > 0).mean() < 0.75:
            matte = refine(image, 3 * side + 5 * cv2.blur(side, (3, 3)))
            left, top, right, bottom = np.round(np.multiply(matte.box, image.shape[1::-1] * 2)).astype(int)
            part = image[top:bottom, left:right]
            alpha = (cv2.resize(matte.odds, part.shape[1::-1]) + 0.5).clip(0, 1)
            found.append(np.dstack([part, (255 * alpha).astype(np.uint8)]))
    return found


def cut_hand(image: Image, rng: np.random.Generator) -> Image:
    """A hand on a pale wall as BGRA, turned any way and in a skin tone from light to dark."""
    redness = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)[..., 1], (0, 0), 1)
    alpha = cv2.threshold(redness, 0, 255, cv2.THRESH_BINARY + cv2.THRESH_OTSU)[1]
    toned = (image * rng.uniform(0.45, 1.5) * rng.uniform([0.8, 0.9, 1], 1.05)).clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(np.rot90(np.dstack([toned, cv2.blur(alpha, (2, 2))]), int(rng.integers(4))))


def paste(
    extractor: Extractor, cutouts: Sequence[Image], places: Sequence[Image], rng: np.random.Generator
) -> list[Pasted]:
    def seen(shot: Shot) -> Pasted:
        tokens = look(extractor, shot.image).tokens
        cover = cv2.resize(shot.alpha, tokens.shape[1::-1], interpolation=cv2.INTER_AREA)
        matte = refine(shot.image, 6 * cover - 3 * cover.max() + 1e-3)
        embedding = embed_object(extractor, shot.image, matte)
        return Pasted(tokens.reshape(cover.size, -1), cover.ravel(), embedding)

    return [
        seen(shoot(places[int(rng.integers(len(places)))], view, share, rng))
        for cutout in cutouts
        for view, share in zip((cv2.flip(cutout, 1), cutout), SHARES, strict=True)
    ]


def fit_steady(pasted: Sequence[Pasted]) -> Floats:
    """Whitens, half way, the differences between the near and the far picture of each cut-out."""
    near, far = (standardise(np.stack([one.embedding for one in pasted[start::2]])) for start in (0, 1))
    values, vectors = np.linalg.eigh((near - far).T @ (near - far))
    vectors[pasted[0].tokens.shape[1] :] *= COLOUR  # the embedding's histogram follows its class token
    return (vectors / np.sqrt(1 + values.clip(0) / values.mean())).astype(np.float32)


def fit_people(kinds: Sequence[list[Pasted]], others: Sequence[Pasted]) -> Floats:
    """A linear discriminant for each kind of body part: 0 on the average other patch, 1 on its own."""
    rest = np.concatenate(
        [part for one in others for part in (one.tokens[one.cover > 0.5][::2], one.tokens[::16])]
    )
    centre, covariance = rest.mean(axis=0), shrunk_covariance(np.cov(rest.T), 0.1)
    probes = []
    for kind in kinds:
        gap = np.concatenate([one.tokens[one.cover > 0.5] for one in kind]).mean(axis=0) - centre
        weights = np.linalg.solve(covariance, gap)
        probes.append(np.append(weights, -centre @ weights) / (gap @ weights))
    return np.stack(probes, axis=1).astype(np.float32)


def fit_keys(categories: Sequence[list[Pasted]]) -> tuple[Floats, Floats]:
    """The centre and projection under which a thing's parts find it again, and find nothing else.

    Half the time the parts come from other things of its category, which stand in for other viewpoints.
    """
    rng = np.random.default_rng(0)
    sample = np.concatenate([one.tokens[::8] for category in categories for one in category])
    values, vectors = np.linalg.eigh(np.cov(sample.T))
    start = (vectors / np.sqrt(values + values.mean()))[:, -KEY_WIDTH:]
    centre, projection, line = (
        torch.tensor(array, dtype=torch.float32, requires_grad=True)
        for array in (sample.mean(axis=0), start / np.linalg.norm(start, axis=0).mean(), [10, -5])
    )
    rates = ((projection, 2e-3), (centre, 3e-4), (line, 0.05))
    optimiser = torch.optim.Adam([{"params": [tensor], "lr": rate} for tensor, rate in rates])
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    ways = min(WAYS, len(categories))
    same = torch.eye(ways)[:, :, None]
    for _ in progress(range(STEPS), "Fitting patch keys", STEPS):
        episodes = [_episode(categories[index], rng) for index in rng.permutation(len(categories))[:ways]]
        parts, queries, cover = (torch.from_numpy(np.stack(arrays)) for arrays in zip(*episodes, strict=True))
        keys = [torch.nn.functional.normalize((x - centre) @ projection, dim=-1) for x in (queries, parts)]
        odds = torch.einsum("qnd,ckd->qcnk", *keys).amax(-1) * line[0] + line[1]
        weight = same + (1 - same) / ways
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(odds, same * cover[:, None], weight).backward()
        optimiser.step()
        schedule.step()
    return centre.detach().numpy(), projection.detach().numpy()


def _episode(category: list[Pasted], rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """32 parts, and 96 patches from on and around the thing in another picture, with their cover."""
    near = category[::2]
    index = int(rng.integers(len(near)))
    sources = (near[:index] + near[index + 1 :] if rng.random() < 0.5 else []) or [near[index]]
    parts = np.concatenate([one.tokens[one.cover >= 0.6 * one.cover.max()] for one in sources])
    query = category[2 * index + (1 if sources[0] is near[index] else int(rng.integers(2)))]
    closeness = cv2.blur(query.cover.reshape(round(len(query.cover) ** 0.5), -1), (3, 3)).ravel() + 0.04
    patches = rng.choice(len(closeness), 96, replace=False, p=closeness / closeness.sum())
    return parts[rng.integers(len(parts), size=32)], query.tokens[patches], query.cover[patches]


def _thing(tokens: Floats, objectness: Floats) -> Floats:
    """Above 0 on the thing: the probe's answer, settled into the photo's own two clusters."""
    side = read_out(tokens, objectness)
    for _ in range(3):
        if (side > 0).any() and (side <= 0).any():
            side = side_of(tokens, side > 0, side <= 0)
    return side


def _encoded(classes: dict[str, list[Floats]], probes: Probes | None, steady: Floats | None = None) -> bytes:
    base = fit_base(
        ((str(i), np.stack(x)) for i, x in enumerate(classes.values())), components=3 if probes else 1
    )
    digest = hashlib.sha256(format.encode(base)).hexdigest()[:16]
    return format.encode(Prior(digest, base, fit_metric(base, steady), probes).in_precision("f2"))
