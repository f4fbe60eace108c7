"""An evaluation as pictures. Drawn directly, so that a robot needs no plotting library."""

from __future__ import annotations

import numpy as np

from lsne_edge.arrays import Image
from lsne_edge.drawing import DARK, WHITE, Colour, contact_sheet, lettering, paste
from lsne_edge.evaluation import ClassScore, Evaluation
from lsne_edge.sources.images import load_image

_MAX_CLASSES = 60  # beyond this, the plot shows the worst
_CELL, _LETTERS, _MARGIN = 34, 15, 16
_RIGHT, _WRONG, _MISSED = (95, 135, 20), (45, 55, 205), (20, 135, 215)
_TILE = (320, 240)


def confusion_plot(evaluation: Evaluation) -> Image:
    """A row for each true class and a column for each answer; green is right."""
    worst = sorted(evaluation.classes, key=lambda score: score.accuracy)[:_MAX_CLASSES]
    rows = sorted(worst, key=lambda score: (not score.known, score.label.casefold()))
    answers = [score.label for score in rows if score.known] + [
        a for score in rows for a in score.mistaken_for
    ]
    columns = [*list(dict.fromkeys(answers))[: 2 * _MAX_CLASSES], None]

    row_names = [_text(score.label, "" if score.known else " (not taught)") for score in rows]
    column_names = [np.rot90(_text(label) if label else _text("(unknown)")) for label in columns]
    part = "" if len(rows) == len(evaluation.classes) else f" (the {len(rows)} worst classes)"
    title = lettering(f"Photos by true class (rows) and answer (columns){part}", _LETTERS + 2, DARK, WHITE)
    left = _MARGIN + max(name.shape[1] for name in row_names)
    top = 2 * _MARGIN + len(title) + max(len(name) for name in column_names)
    width = max(left + _CELL * len(columns), _MARGIN + title.shape[1]) + _MARGIN
    plot = np.full((top + _CELL * len(rows) + _MARGIN, width, 3), WHITE, np.uint8)

    paste(plot, title, _MARGIN, _MARGIN)
    for column, name in enumerate(column_names):
        paste(plot, name, left + column * _CELL + (_CELL - name.shape[1]) // 2, top - len(name))
    for row, (score, name) in enumerate(zip(rows, row_names, strict=True)):
        paste(plot, name, left - name.shape[1], top + row * _CELL + (_CELL - len(name)) // 2)
        for column, answer in enumerate(columns):
            paste(plot, _cell(score, answer), left + column * _CELL, top + row * _CELL)
    return plot


def worst_photos(evaluation: Evaluation) -> Image:
    """The worst photos, read again from their files, each with its true class and the answer."""
    tiles = []
    for mistake in evaluation.worst:
        tile = contact_sheet([load_image(mistake.source, at_least=_TILE[1])[0]], tile=_TILE)
        answer = f"{mistake.answer} {mistake.score:.0%}" if mistake.answer else "unknown"
        paste(tile, lettering(mistake.label, _LETTERS, WHITE, _RIGHT), 0, 0)
        paste(tile, lettering(answer, _LETTERS, WHITE, _WRONG if mistake.answer else _MISSED), 0, len(tile))
        tiles.append(tile)
    if not tiles:
        return lettering("Every photo got the right answer.", 2 * _LETTERS, DARK, WHITE)
    return contact_sheet(tiles, columns=min(4, len(tiles)), tile=(tiles[0].shape[1], tiles[0].shape[0]))


def _text(label: str, note: str = "") -> Image:
    return lettering((label if len(label) <= 32 else label[:29] + "...") + note, _LETTERS, DARK, WHITE)


def _cell(score: ClassScore, answer: str | None) -> Image:
    if answer is None:
        count, colour = score.unknown, _MISSED if score.known else _RIGHT
    elif answer == score.label:
        count, colour = round(score.accuracy * score.photos), _RIGHT
    else:
        count, colour = score.mistaken_for.get(answer, 0), _WRONG
    strength = 0.2 + 0.8 * count / score.photos if count else 0
    blue, green, red = (round(245 + strength * (channel - 245)) for channel in colour)
    shade: Colour = (blue, green, red)
    cell = np.full((_CELL - 2, _CELL - 2, 3), shade, np.uint8)
    if count:
        number = lettering(str(count), _LETTERS - 3, WHITE if strength > 0.6 else DARK, shade)
        paste(cell, number, (len(cell) - number.shape[1]) // 2, (len(cell) - len(number)) // 2)
    return cell
