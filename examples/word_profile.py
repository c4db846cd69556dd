"""Find a word in pictures of text, without reading it (the R-K band paper, section 1.1).

    python examples/word_profile.py [figure.png]

The words are drawn here, letter by letter, with uneven sizes and gaps. Each picture becomes its
projection profile: the amount of ink in each column, from left to right.
It needs the `plot` extra.
"""

import sys

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

import mtsindex as mts

WORDS = ["harbour", "letters", "captain", "orders", "company", "regiment"]
rng = np.random.default_rng(0)


def write(word):
    """A picture of a word, from 0 for paper to 1 for ink."""
    canvas = FigureCanvasAgg(Figure(figsize=(5, 1), dpi=64))
    axes = canvas.figure.add_axes((0, 0, 1, 1), xlim=(-0.2, 6.8), ylim=(-0.35, 1.05))
    left, slant = 0.0, rng.uniform(0, 0.15)
    for letter in word:
        shape = Affine2D().scale(rng.uniform(0.75, 1.25), rng.uniform(0.9, 1.1)).skew(slant, 0)
        glyph = TextPath((0, 0), letter, size=1).transformed(shape.translate(left, 0))
        axes.add_artist(PathPatch(glyph, color="black", linewidth=0))
        left = glyph.vertices[:, 0].max() + rng.uniform(-0.05, 0.1)
    axes.set_axis_off()
    canvas.draw()
    return 1 - np.asarray(canvas.buffer_rgba())[:, :, 0] / 255


def profile(picture):
    return np.trim_zeros(picture.sum(axis=0))


labels = [word for word in WORDS for _ in range(5)]
pictures = [write(word) for word in labels]
query = write("captain")

with mts.open(None) as db:
    db.add([profile(picture) for picture in pictures], labels=labels)
    # The profiles differ in length, and DTW absorbs the uneven letters.
    hits = db.search(profile(query), k=3, measure=mts.DTW(normalize=True))
print('Nearest to a new picture of "captain":', hits, sep="\n")

if len(sys.argv) > 1:
    shown = [("query", query), *((f"{h.label}, {h.distance:.2f}", pictures[h.id]) for h in hits)]
    figure = Figure(figsize=(9, 2.2), layout="constrained")
    for (top, bottom), (title, picture) in zip(figure.subplots(2, 4).T, shown, strict=True):
        top.imshow(picture[:, :230], cmap="Greys")
        top.set(title=title, xticks=[], yticks=[])
        bottom.plot(profile(picture))
    figure.savefig(sys.argv[1], dpi=70)
