"""Search pictures of leaves by their outlines (the R-K band paper, section 1.1).

    python examples/outline.py [figure.png]

The leaves are drawn here. Each picture's outline is traced and becomes a series: the distance from
the centre at each step of a walk around the edge. A lobe is then a peak, wherever it has grown.
It needs the `plot` extra.
"""

import sys

import numpy as np
from contourpy import contour_generator  # installed with matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import mtsindex as mts

SPECIES = {"clover": (3, 0.45), "maple": (5, 0.3), "oak": (7, 0.18), "holly": (10, 0.12)}
STEPS = 128
rng = np.random.default_rng(0)


def draw_leaf(species):
    """A picture that is True on the leaf. No two have the same size, place, turn or lobes."""
    lobes, depth = SPECIES[species]
    angle = np.linspace(0, 2 * np.pi, 400)
    uneven = angle + rng.uniform(0, 0.25) * np.sin(angle + rng.uniform(0, 2 * np.pi))
    radius = 1 + depth * np.cos(lobes * uneven) + 0.3 * np.cos(uneven)
    edge = rng.uniform(0.6, 1) * radius * np.exp(1j * (angle + rng.uniform(0, 2 * np.pi)))
    edge += complex(*rng.uniform(-0.2, 0.2, 2))
    canvas = FigureCanvasAgg(Figure(figsize=(1, 1), dpi=160))
    axes = canvas.figure.add_axes((0, 0, 1, 1), xlim=(-2, 2), ylim=(-2, 2))
    axes.fill(edge.real, edge.imag, "black")
    axes.set_axis_off()
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[:, :, 0] < 128


def outline(picture):
    """The walk starts at the tip, the point farthest out, so that turning a leaf changes little."""
    edge = max(contour_generator(z=picture.astype(float)).lines(0.5), key=len)[:-1]
    centre = np.argwhere(picture).mean(axis=0)[::-1]
    distances = np.linalg.norm(edge - centre, axis=1)
    return np.roll(distances, -distances.argmax())


labels = [species for species in SPECIES for _ in range(8)]
pictures = [draw_leaf(species) for species in labels]
query = draw_leaf("maple")

with mts.open(None) as db:
    db.add([outline(picture) for picture in pictures], labels=labels)
    # One length and one scale for all, so that a leaf's size does not count.
    hits = db.search(outline(query), k=4, measure=mts.DTW(length=STEPS, normalize=True))
print("Nearest to a new maple leaf:", hits, sep="\n")

if len(sys.argv) > 1:
    shown = [("query", query), *((f"{h.label}, {h.distance:.2f}", pictures[h.id]) for h in hits)]
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for (top, bottom), (title, picture) in zip(figure.subplots(2, 5).T, shown, strict=True):
        top.imshow(picture, cmap="Greens")
        top.set(title=title, xticks=[], yticks=[])
        bottom.plot(outline(picture))
    figure.savefig(sys.argv[1], dpi=70)
