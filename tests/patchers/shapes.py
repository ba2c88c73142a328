"""Generated masks whose band, and often its direction, is known."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from napari_patcher.geometry import Box
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.masks.pieces import mask_from_labels

ALGORITHMS = ("full-thickness", "dynamic", "edge", "static")


@dataclass
class Drawn:
    labels: np.ndarray
    centres: np.ndarray
    ups: np.ndarray

    @property
    def mask(self):
        return as_mask(self.labels)

    def errors_deg(self, patches):
        nearest = KDTree(self.centres).query([(p.x, p.y) for p in patches])[1]
        cosines = (self.ups[nearest] * [p.up for p in patches]).sum(1)
        return np.degrees(np.arccos(cosines.clip(-1, 1)))


def as_mask(labels, scale=1):
    """Return the mask of a slide that is `scale` times as large as `labels`."""
    rows, columns = labels.shape
    box = Box(0, 0, columns * scale, rows * scale)
    return mask_from_labels(np.ascontiguousarray(labels), box, 1 / scale)


def along(centres, thickness, shape, depth=70, base=0.0):
    """Draw a band with its surface on the left hand. `base` deepens it, point by point."""
    steps = np.gradient(centres, axis=0)
    ups = steps[:, ::-1] * (1, -1) / np.hypot(*steps.T)[:, None]
    half = np.broadcast_to(thickness / 2, len(centres))
    labels = np.zeros(shape, np.uint8)
    for value, top, bottom in (STROMA, 0 * half, half + depth), (EPITHELIUM, half, half + base):
        upper, lower = centres + ups * top[:, None], centres - ups * bottom[:, None]
        quads = np.stack([upper[:-1], upper[1:], lower[1:], lower[:-1]], 1)
        for quad in np.round((quads - 0.5) * 16).astype(np.int32):
            cv2.fillConvexPoly(labels, quad, value, shift=4)
    return Drawn(labels, centres, ups)


def straight(thickness=40, length=800):
    labels = np.zeros((200 + thickness, length + 100), np.uint8)
    labels[100 : 100 + thickness, 50:-50] = EPITHELIUM
    labels[100 + thickness :, 50:-50] = STROMA
    return labels


def ring(radius=300, thickness=50, inside_out=False):
    size = 2 * (radius + thickness + 40)
    distance = np.hypot(*(np.indices((size, size)) + 0.5 - size / 2)) - radius
    labels = np.where((distance < 0) != inside_out, STROMA, GLASS).astype(np.uint8)
    labels[abs(distance) < thickness / 2] = EPITHELIUM
    turns = np.linspace(0, 2 * np.pi, 3000)
    outwards = np.column_stack([np.cos(turns), np.sin(turns)])
    return Drawn(labels, size / 2 + radius * outwards, -outwards if inside_out else outwards)


def wave(turn_deg=0, thickness=40, amplitude=70, wavelength=600, length=1500, margin=150):
    """A sine wave. With a negative `margin`, it runs off the slide at both ends."""
    x = np.arange(0, length, 1.0)
    turned = (x + 1j * amplitude * np.sin(2 * np.pi * x / wavelength)) * np.exp(
        1j * np.radians(turn_deg)
    )
    centres = np.column_stack([turned.real, turned.imag])
    centres -= centres.min(0) - (margin, 150)
    width, height = (centres.max(0) + np.array([margin, 150])).astype(int)
    return along(centres, thickness, (height, width))


def ridged(depth=70):
    """Skin: a gently bent surface over deep rete ridges."""
    x = np.arange(100, 1500, 1.0)
    centres = np.column_stack([x, 200 + 40 * np.sin(x / 250)])
    return along(centres, 30, (520, 1600), 180, depth * np.sin(x / 22).clip(0) ** 0.5)


def wandering(seed):
    """A ragged band that bends at random and whose thickness varies severalfold."""
    random = np.random.default_rng(seed)

    def noise(sigma):
        values = gaussian_filter1d(random.normal(size=2400), sigma)
        return (values - values.mean()) / values.std()

    heading = random.uniform(0, 7) + 0.7 * noise(110)
    centres = np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), 0)
    centres -= centres.min(0) - 200
    thickness = 42 * np.exp(0.45 * noise(70)) + 2 * noise(4)
    width, height = centres.max(0).astype(int) + 200
    return along(centres, thickness, (height, width), 110, 3 * abs(noise(5)))


def branched():
    """A band with a long duct that goes down into the stroma and forks."""
    labels = np.pad(straight(), ((0, 400), (0, 0)), mode="edge")
    for end in (330, 560), (580, 540):
        cv2.polylines(labels, [np.array([(450, 125), (450, 380), end])], False, EPITHELIUM, 36)
    return labels


def holed():
    labels = straight(90, 1200)
    for index, x in enumerate(range(120, 1200, 95)):
        cv2.circle(labels, (x, 130 + index % 3 * 14), 6 + index % 4 * 5, index % 2 * STROMA, -1)
    return labels


def folded():
    """A deep fold: two surfaces face each other across a narrow cleft."""
    labels = np.full((700, 900), STROMA, np.uint8)
    glass = np.zeros(labels.shape, np.uint8)
    glass[:120], glass[:560, 440:460] = 1, 1
    labels[cv2.distanceTransform(1 - glass, cv2.DIST_L2, 5) < 45] = EPITHELIUM
    return labels * (1 - glass)


def fragmented():
    labels = wave(20).labels
    for x in range(250, labels.shape[1], 170):
        labels[:, x : x + 45] = GLASS
    return labels


def tangential():
    """A thin band that swells into a lump six times as thick."""
    labels = np.pad(straight(35, 1300), ((100, 250), (0, 0)), mode="edge")
    cv2.ellipse(labels, (700, 280), (210, 115), 10, 0, 360, EPITHELIUM, -1)
    return labels


def bare():
    return (wave(35).labels == EPITHELIUM).astype(np.uint8)


AWKWARD = {
    "ridged": lambda: ridged().labels,
    "branched": branched,
    "holed": holed,
    "folded": folded,
    "fragmented": fragmented,
    "tangential": tangential,
    "bare": bare,
    "off the slide": lambda: wave(margin=-40).labels,
    "along the slide's edge": lambda: straight()[100:],
}
