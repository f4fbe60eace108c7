"""Which patches of a lesson's frames show the object: what is new, else what moves, else what stands out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from lsne_edge.arrays import Floats, Mask
from lsne_edge.learning.sgd import unit
from lsne_edge.memory.prior import Probes, read_out
from lsne_edge.vision.cutout import Matte
from lsne_edge.vision.motion import MOVED, agreed, change_in, sways
from lsne_edge.vision.patches import OUTSIDE, blobs, flat, outline, side_of, smooth, widen

NEW = 0.3  # a patch this far (1 − cosine) from every patch of the empty scene is something else
SAME_THING = 0.4  # of the mean keys of one thing in two frames
LEAST_PATCHES = 2
LEAST_MOVING = 4  # frames needed to tell a thing from the gap that it left
LIKE_BACKGROUND = 0.47
STRAYED = 0.3  # how much more like the background than in other frames
PERSON_CORE, PERSON_EDGE = 0.5, 0.3


class Foreground(NamedTuple):
    cue: Literal["new", "moving", "still", "salient"]  # "still" is salient, in frames that show one place
    outlines: list[Floats | None]  # log-odds over each frame's patch grid; None where there is no object
    background: Floats  # (n, d) tokens from around it


def find_foreground(probes: Probes, frames: Sequence[Floats], scene: Sequence[Floats]) -> Foreground | None:
    """From the token grids of the frames and of the empty scene. None if no one thing runs through them."""

    def select(cue: Any, evidence: Sequence[Floats], people: Sequence[Mask]) -> Foreground | None:
        return _checked(cue, probes, frames, evidence, _select(probes, frames, evidence, people))

    people = [_person(probes, tokens) for tokens in frames]
    if scene and (found := select("new", [_new(tokens, scene) for tokens in frames], people)):
        return found
    change = change_in(frames)
    salient = [_main_thing(probes, *each) for each in zip(frames, people, strict=True)]
    main = select("still" if change else "salient", salient, people)
    if not (change and len(frames) >= LEAST_MOVING and (found := select("moving", change, people))):
        return main
    found = select("moving", agreed(frames, found.outlines), people) or found
    if main and sways(main.outlines, found.outlines, change):
        found = main._replace(cue="moving")
    else:
        whole = [_completed(probes, *each) for each in zip(frames, change, found.outlines, strict=True)]
        found = select("moving", whole, people) or found
    mended = [  # a frame in which only a part was found gets the rest from the others
        votes if odds is None else np.maximum(votes, odds / 8)
        for votes, odds in zip(agreed(frames, found.outlines), found.outlines, strict=True)
    ]
    return select("moving", mended, people) or found


def left_the_view(probes: Probes, frames: Sequence[Floats], scene: Sequence[Floats]) -> bool:
    """Whether the frames show one place, and it is the scene that holds something more."""
    if not scene or (len(frames) > 1 and not change_in(frames)):
        return False
    found = find_foreground(probes, scene, frames)
    return found is not None and found.cue == "new"


def parts_of(frames: Sequence[Floats], mattes: Sequence[Matte], background: Floats) -> Floats:
    """The object's own tokens. One that is like the background would find the room, so it is left out."""
    covers = [matte.cover(*tokens.shape[:2]) for tokens, matte in zip(frames, mattes, strict=True)]
    parts = np.concatenate(
        [tokens[cover >= cover.max() / 2] for tokens, cover in zip(frames, covers, strict=True)]
    )
    likeness = _likeness(parts, background)
    return parts[likeness <= max(LIKE_BACKGROUND, np.median(likeness))]


def _checked(
    cue: Any,
    probes: Probes,
    frames: Sequence[Floats],
    evidence: Sequence[Floats],
    outlines: list[Floats | None],
) -> Foreground | None:
    """The outlines without those that strayed onto the background, if enough remain and are of a thing."""
    found = {index: odds > 0 for index, odds in enumerate(outlines) if odds is not None}
    if 2 * len(found) <= len(frames):
        return None
    background = np.concatenate([frames[i][(evidence[i] < 0) & ~widen(body)] for i, body in found.items()])
    background = background[:: 1 + len(background) // 1000]
    blends = {i: np.median(_likeness(frames[i][body], background)) for i, body in found.items()}
    usual = np.median(list(blends.values()))
    objectness = np.median([read_out(frames[i][body], probes.objectness).mean() for i, body in found.items()])
    if cue == "moving" and objectness < (0.2 if usual > LIKE_BACKGROUND else -0.2):
        return None  # the rim of a crate or the stickers on its fruit, as the camera moves over it
    if cue == "salient" and usual > LIKE_BACKGROUND:  # one fruit of a pile
        return None
    kept = [odds if blends.get(index, 0) < usual + STRAYED else None for index, odds in enumerate(outlines)]
    return Foreground(cue, kept, background)


def _likeness(tokens: Floats, background: Floats) -> Floats:
    """Each token's cosine to the background tokens most like it."""
    return np.quantile(tokens @ background.T, 0.995, axis=1) if len(background) else np.zeros(len(tokens))


def _new(tokens: Floats, scene: Sequence[Floats]) -> Floats:
    """Above 0 where a patch is unlike all of the scene. With the camera elsewhere, nothing is."""
    distance = 1 - np.max([(tokens @ flat(empty).T).max(axis=-1) for empty in scene], axis=0)
    usual = np.quantile(distance, 0.15)
    if usual > NEW:
        return -np.ones_like(distance)
    distance = smooth(distance)
    return distance - max(NEW, usual + 0.45 * (distance.max() - usual))


def _completed(probes: Probes, tokens: Floats, change: Floats, odds: Floats | None) -> Floats:
    """A mug that turns on the spot changes only at its handle. Add what stands out and is akin to that."""
    if odds is None:
        return change
    bodily = min(change.max() / MOVED, 1)  # a thing that moves as a whole needs little added
    return np.maximum(
        odds / 8, np.minimum(_akin(tokens, odds > 0) - 0.38 - 0.22 * bodily, _salience(probes, tokens))
    )


def _main_thing(probes: Probes, tokens: Floats, person: Mask) -> Floats:
    """What stands out, less whatever is unlike the most central part of it, such as a shelf behind."""
    salience = _salience(probes, tokens)
    pull = smooth(np.where(person, 0, salience.clip(0)) * _centrality(salience.shape))
    return np.minimum(salience, _akin(tokens, pull >= 0.6 * pull.max()) - 0.33)


def _akin(tokens: Floats, region: Mask) -> Floats:
    return smooth(tokens @ unit(tokens[region].mean(axis=0)))


def _centrality(shape: tuple[int, ...]) -> Floats:
    down, across = (np.linspace(-0.5, 0.5, count, dtype=np.float32) ** 2 for count in shape)
    return np.exp(-4 * np.add.outer(down, across))


def _salience(probes: Probes, tokens: Floats) -> Floats:
    salience = smooth(read_out(tokens, probes.objectness))
    inside = salience > min(0, salience.max() - 0.3)
    return smooth(side_of(tokens, inside, ~inside)) if not inside.all() else -np.ones_like(salience)


def _select(
    probes: Probes, frames: Sequence[Floats], evidence: Sequence[Floats], people: Sequence[Mask]
) -> list[Floats | None]:
    """In each frame, the outline of the region above 0 that is most like those of the other frames."""
    options = [_regions(grid, person) for grid, person in zip(evidence, people, strict=True)]
    keys = [
        [unit(probes.keys(tokens[region]).mean(axis=0)) for region, _ in some]
        for tokens, some in zip(frames, options, strict=True)
    ]
    chosen: list[Floats | None] = []
    for index, (tokens, grid, person) in enumerate(zip(frames, evidence, people, strict=True)):
        rest = [np.array(some) for other, some in enumerate(keys) if other != index and some]
        likeness = [np.mean([(some @ key).max() for some in rest] or 1) for key in keys[index]]
        merit = [
            weight * alike**2 * (alike > SAME_THING)
            for (_, weight), alike in zip(options[index], likeness, strict=True)
        ]
        if not any(merit):
            chosen.append(None)
            continue
        odds = outline(tokens, options[index][int(np.argmax(merit))][0], (grid < 0) | person)
        clear = np.where(person, np.minimum(odds, OUTSIDE), odds)
        chosen.append(clear if (clear > 0).any() else None)
    return chosen


def _person(probes: Probes, tokens: Floats) -> Mask:
    """Hands and faces, and the arms and sleeves that fade out from them."""
    likeness = smooth(read_out(tokens, probes.person).max(axis=-1))
    person = np.zeros(likeness.shape, bool)
    for region in blobs(likeness > PERSON_EDGE):
        if likeness[region].max() > PERSON_CORE:
            person |= region
    return person


def _regions(evidence: Floats, person: Mask) -> list[tuple[Mask, float]]:
    """Regions that may be the object, each weighed by its size and by how near the middle it lies."""
    border = np.ones(evidence.shape, bool)
    border[1:-1, 1:-1] = False
    weight = evidence * _centrality(evidence.shape)
    regions = []
    for region in blobs((evidence > 0) & ~person):
        on_border = (region & border).sum()
        sleeve = on_border > 0.2 * region.sum() and (widen(region) & person).any()
        if region.sum() >= LEAST_PATCHES and on_border < 0.4 * border.sum() and not sleeve:
            regions.append((region, float(weight[region].sum())))
    return regions
