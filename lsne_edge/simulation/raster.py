"""Draws textured, lit surfaces. Axes: x to the right, y up, z towards the camera."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image

TEXTURE_SIDE = 256
_LIGHT = np.array([-0.45, 0.6, 0.66], np.float32)
_HALFWAY = (_LIGHT + np.eye(3, dtype=np.float32)[2]) / 1.82  # between the light and the camera
_CAMERA_DISTANCE = 9.0


@dataclass(frozen=True)
class Surface:
    points: Floats  # rows × columns × 3; seen from outside, rows run down and columns to the right
    texture: Image  # TEXTURE_SIDE square, stretched over the grid


def draw_solid(surfaces: list[Surface], side: int, turn: float, tilt: float) -> tuple[Floats, Floats]:
    """Colour and coverage, cropped to the solid, whose longer side is `side` pixels."""
    about_y, about_x = (
        cv2.Rodrigues(np.radians([0.0, turn, 0]))[0],
        cv2.Rodrigues(np.radians([tilt, 0.0, 0]))[0],
    )
    corners = np.concatenate([_triangles(s, index, about_x @ about_y) for index, s in enumerate(surfaces)])
    depth = corners[..., 2]
    screen = corners[..., :2] * (1, -1) / (_CAMERA_DISTANCE - depth)[..., None]
    screen -= screen.min(axis=(0, 1))
    screen *= (side - 1) / screen.max()

    # Paint triangle numbers from back to front, then interpolate normals and texels within each.
    planes = np.concatenate([screen, np.ones_like(depth)[..., None]], axis=2)
    order = np.argsort(depth.mean(axis=1))
    order = order[np.linalg.det(planes[order]) > 0.05]  # those that face the camera
    width, height = np.ceil(screen.max(axis=(0, 1))).astype(int) + 1
    owner = np.full((height, width), -1, np.int32)
    for number, triangle in enumerate((screen[order] * 16).round().astype(np.int32)):
        cv2.fillConvexPoly(owner, triangle, (number,), cv2.LINE_8, 4)
    known = corners[order, :, 3:]
    table = np.concatenate([np.linalg.solve(planes[order], known), np.sort(known, axis=1)[:, ::2]], axis=1)
    per_x, per_y, offset, low, high = table.astype(np.float32).transpose(1, 2, 0).take(owner, axis=2)
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    values = (per_x * x + per_y * y + offset).clip(low, high)

    atlas = np.concatenate([surface.texture for surface in surfaces])
    paint = cv2.remap(atlas, values[3], values[4], cv2.INTER_LINEAR).astype(np.float32)
    covered = (owner >= 0).astype(np.float32)
    alpha = cv2.GaussianBlur(covered, (3, 3), 0.9, borderType=cv2.BORDER_CONSTANT) ** 2 * covered
    return cv2.GaussianBlur(_shade(paint, values[:3]), (3, 3), 0.55), alpha


def _triangles(surface: Surface, index: int, rotation: Floats) -> Floats:
    """Triangles × 3 corners × (position, normal, place in the stack of textures)."""
    points = surface.points @ rotation.T
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-9
    u, v = np.meshgrid(*(np.linspace(1, TEXTURE_SIDE - 2, count) for count in points.shape[1::-1]))
    grid = np.dstack([points, normals, u, v + index * TEXTURE_SIDE])
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.concatenate([np.stack(three, axis=2).reshape(-1, 3, 8) for three in ((a, b, c), (a, c, d))])


def _shade(paint: Floats, normals: Floats) -> Floats:
    """Blinn-Phong."""
    normals = normals / (np.sqrt((normals**2).sum(axis=0)) + 1e-6)
    diffuse = 0.42 + 0.68 * np.tensordot(_LIGHT, normals, 1).clip(0, 1)
    gloss = 110 * np.tensordot(_HALFWAY, normals, 1).clip(0.5, 1) ** 48
    return np.minimum(paint * diffuse[..., None] + gloss[..., None], 255)
