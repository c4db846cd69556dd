"""Fits the projection of the features, which has two parts.

*Class scores* are a ridge regression on the labels. Alone, they would fold every other kind of item
onto the known classes. So beside them are the leading *principal components*, whitened by what
should not matter: how items differ within a class, and how a slight time warp changes them.

There are more features than items, so both are solved on the items' Gram matrix. The constants
were chosen by cross-validation on the training items of reproduce/neighbours.py.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.index.sketch import main_directions
from mtsindex.learn.evaluation.labelled import MISSING
from mtsindex.measures.embedding.ferns import LARGEST_FEATURE, is_peak
from mtsindex.measures.embedding.projection import MOST_WEIGHT, Projection
from mtsindex.runtime.arrays import Array

COMPONENTS = 96  # 64 did about as well, and 256 no better
_SPARE_COMPONENTS = 32  # orthogonal iteration finds the last ones the least well
_MOST_CLASS_SCORES = 128  # more classes share this many, through random codes
_PENALTY = 0.03  # of the ridge, over an item's mean squared norm; leave-one-out chose no better
_FLATTENING = 0.25  # a whitened component's variance is divided by this power of itself
_RADIUS = 4  # of the components before they are bounded, so that mostly their direction counts
_RANK_TOLERANCE = 1e-5  # the Gram matrix is summed in float32
_PEAK_WEIGHT = 0.5  # more helps on one channel, and hurts on many
_SCALE_FLOOR = 0.1  # of the features' mean deviation, so that a nearly still one is not magnified
_LEAST_DEVIATION, _LEAST_VARIANCE = (
    0.01 * LARGEST_FEATURE,
    1e-3,
)  # for a sample whose items are alike


class Features(NamedTuple):
    """The sample's, which every fit to a part of it shares. All are divided by `scales`."""

    scales: Array
    mean: Array
    centered: Array  # (item, feature) float32
    gram: Array  # centered @ centered.T
    warps: Array  # (item, feature) float32: what a time warp adds, for the first items

    def combine(self, items: Array, coefficients: Array) -> Array:
        """A sum of those items' features for each row of `coefficients`."""
        spread = np.zeros((len(coefficients), len(self.centered)), np.float32)
        spread[:, items] = coefficients
        return np.asarray(spread @ self.centered)

    def mean_of(self, items: Array) -> Array:
        return np.asarray(self.mean + self.combine(items, np.full((1, 1), 1 / len(items)))[0])

    def gram_of(self, items: Array) -> tuple[Array, float]:
        """Centred on those items, with their mean squared norm, which is never 0."""
        gram = self.gram[np.ix_(items, items)].astype(np.float64)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        return gram, np.trace(gram) / len(items) + len(self.mean) * _LEAST_VARIANCE


def standardized(features: Array, warps: Array) -> Features:
    """Works in place on both float32 arrays."""
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= mean
    deviations = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    scales = deviations + _SCALE_FLOOR * (deviations.mean() + _LEAST_DEVIATION)
    scales[is_peak(len(scales))] /= _PEAK_WEIGHT
    features /= scales
    warps /= scales
    return Features(scales, mean / scales, features, features @ features.T, warps)


def fit_projection(
    features: Features, items: Array, classes: Array, rng: np.random.Generator
) -> Projection:
    """Fitted to `items` alone, whose class codes are `classes`."""
    known = classes != MISSING
    codes = np.unique(classes[known], return_inverse=True)[1]
    parts = [(_components(features, items, known, codes, rng), features.mean_of(items))]
    if codes.any():
        labelled = items[known]
        parts.insert(0, (_class_scores(features, labelled, codes, rng), features.mean_of(labelled)))
    weights, offsets, gains = zip(
        *(_quantized(*part, features.scales) for part in parts), strict=True
    )
    class_scores = sum(map(len, gains[:-1]))
    return Projection(np.vstack(weights), np.hstack(offsets), np.hstack(gains), class_scores)


def _quantized(directions: Array, center: Array, scales: Array) -> tuple[Array, Array, Array]:
    directions, center = directions / scales, center.astype(np.float64) * scales
    gains = np.abs(directions).max(axis=1) / MOST_WEIGHT
    weights = np.rint(directions / np.where(gains > 0, gains, 1)[:, None])
    return weights.astype(np.int8), weights @ center, gains


def _class_scores(
    features: Features, items: Array, codes: Array, rng: np.random.Generator
) -> Array:
    from scipy import linalg  # slow to import

    count = codes.max() + 1
    many = count > _MOST_CLASS_SCORES
    targets = (rng.normal(size=(count, _MOST_CLASS_SCORES)) if many else np.eye(count))[codes]
    targets -= targets.mean(axis=0)
    targets /= np.sqrt((targets**2).sum() / len(items))
    gram, variance = features.gram_of(items)
    gram.flat[:: len(items) + 1] += _PENALTY * variance
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return features.combine(items, linalg.cho_solve(factor, targets, check_finite=False).T)


def _components(
    features: Features, items: Array, known: Array, codes: Array, rng: np.random.Generator
) -> Array:
    """COMPONENTS directions. Random ones make up for what a small sample lacks, so that items
    unlike any in it can still be told apart."""
    gram, variance = features.gram_of(items)
    basis = main_directions(gram, min(len(items), COMPONENTS + _SPARE_COMPONENTS))
    squares, rotation = np.linalg.eigh(basis @ gram @ basis.T)
    kept = np.flatnonzero(squares > _RANK_TOLERANCE * variance * len(items))[::-1][:COMPONENTS]
    lengths, mixtures = np.sqrt(squares[kept, None]), rotation[:, kept].T @ basis
    axes = features.combine(items, mixtures / lengths)
    if len(kept):
        scores = (mixtures * lengths).T
        warps = (features.warps @ axes.T)[items[items < len(features.warps)]]
        nuisance = warps.T @ warps / max(2 * len(warps), 1)  # a difference has twice the variance
        nuisance = nuisance + _scatter_within(scores[known], codes) / len(items)
        axes = _whitening(scores, nuisance).astype(np.float32) @ axes
    random = rng.standard_normal((COMPONENTS - len(kept), axes.shape[1]), np.float32)
    return np.vstack([axes, random / (COMPONENTS * float(variance)) ** 0.5])


def _scatter_within(scores: Array, codes: Array) -> Array:
    sizes = np.bincount(codes)
    sums = np.zeros((len(sizes), scores.shape[1]))
    np.add.at(sums, codes, scores)
    residuals = scores - sums[codes] / sizes[codes, None]
    return np.asarray(residuals.T @ residuals)


def _whitening(scores: Array, nuisance: Array) -> Array:
    """Rows that mix the components, by falling ratio of their variance to the nuisance's."""
    from scipy import linalg

    total = scores.T @ scores / len(scores)
    shrinkage = np.trace(nuisance + _RANK_TOLERANCE * total) / len(total)
    ratios, mixtures = linalg.eigh(total, nuisance + shrinkage * np.eye(len(total)))
    gains = ratios ** (-_FLATTENING / 2)
    return np.asarray(mixtures * gains * _RADIUS / np.sqrt(ratios @ gains**2)).T[::-1]
