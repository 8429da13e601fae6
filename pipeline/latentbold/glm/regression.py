"""Least squares with AR(1) noise for one run, reading its data once.

One float32 pass takes the ordinary residuals r on the design's orthonormal basis Q. For the
whitening matrix W of a coefficient ρ, the whitened fit differs from the ordinary one by Gg, where
G⁻¹ = Q'W'WQ = (1 + ρ²)I − ρQ'SQ − ρ²qₙqₙ' and g = Q'W'Wr = −ρQ'Sr − ρ²qₙrₙ. Here S sums each
volume's neighbours, and n is the last volume. So nothing is ever whitened, and the result is that
of nilearn's `ARModel.fit`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latentbold.dataset.prepared import Prepared
from latentbold.glm import noise

BLOCK_VOXELS = 1024
TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True)
class RunFit:
    """Contrasts c at each voxel v, whose covariance is `dispersion[v] * unscaled[bins[v]]`."""

    effects: np.ndarray
    """(contrasts, voxels)"""
    dispersion: np.ndarray
    unscaled: np.ndarray
    """(bins, contrasts, contrasts)"""
    bins: np.ndarray
    coefficients: np.ndarray
    """The AR(1) coefficient of each bin."""

    def covariance(self, first: int, second: int) -> np.ndarray:
        return self.dispersion * self.unscaled[:, first, second][self.bins]


def fit_run(run: Prepared, basis: np.ndarray, contrasts: np.ndarray, noise_model: str) -> RunFit:
    """Fit with the corrected, pooled AR(1) coefficient, or with none if `noise_model` is ols."""

    def coefficients(autocorrelation: np.ndarray) -> np.ndarray:
        if noise_model == "ols":
            return np.zeros(len(autocorrelation))
        return noise.corrected(noise.pooled(autocorrelation, run.mask, run.affine), basis)

    return fit_series(run.series, basis, contrasts, coefficients)


def fit_series(
    series: np.ndarray,
    basis: np.ndarray,
    contrasts: np.ndarray,
    coefficients_from: Callable[[np.ndarray], np.ndarray],
) -> RunFit:
    """Fit (volumes, voxels); `contrasts` has a row of weights of the basis for each."""
    (n_volumes, rank), n_voxels = basis.shape, series.shape[1]
    neighbours = noise.neighbour_sums(basis)
    q, shifted = basis.astype(np.float32), neighbours.astype(np.float32)
    effects = np.empty((len(contrasts), n_voxels))
    overlaps = np.empty((n_voxels, rank), np.float32)
    squares, products, last = np.empty((3, n_voxels))
    for start in range(0, n_voxels, BLOCK_VOXELS):
        block = slice(start, start + BLOCK_VOXELS)
        residuals = np.array(series[:, block], np.float32)
        ordinary = q.T @ residuals
        residuals -= q @ ordinary
        effects[:, block] = contrasts @ ordinary
        overlaps[block] = residuals.T @ shifted
        squares[block] = np.einsum("tv,tv->v", residuals, residuals)
        products[block] = np.einsum("tv,tv->v", residuals[1:], residuals[:-1])
        last[block] = residuals[-1]

    rho = coefficients_from(products / np.maximum(squares, TINY))
    squares = squares * (1 + rho**2) - 2 * rho * products - (rho * last) ** 2
    coefficients, bins = np.unique(rho, return_inverse=True)
    unscaled = np.empty((len(coefficients), len(contrasts), len(contrasts)))
    identity, lagged, end = np.eye(rank), basis.T @ neighbours, np.outer(basis[-1], basis[-1])
    for index, coefficient in enumerate(coefficients):
        voxels = np.flatnonzero(bins == index)
        inverse = np.linalg.inv(identity - coefficient * lagged + coefficient**2 * (identity - end))
        gradient = -coefficient * overlaps[voxels] - np.outer(
            coefficient**2 * last[voxels], basis[-1]
        )
        step = gradient @ inverse
        effects[:, voxels] += contrasts @ step.T
        squares[voxels] -= np.einsum("vk,vk->v", step, gradient)
        unscaled[index] = contrasts @ inverse @ contrasts.T
    dispersion = np.maximum(squares, TINY) / (n_volumes - rank)
    return RunFit(effects, dispersion, unscaled, bins, coefficients)
