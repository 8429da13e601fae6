"""The AR(1) coefficient of the noise, from residuals that understate it."""

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import fft

from latentbold.dataset.images import unmask
from latentbold.dataset.smoothing import Smoother
from latentbold.glm.subspace import Subspace

COEFFICIENTS = np.arange(-90, 96) / 100
POOLING_FWHM_MM = 15


def neighbour_sums(series: np.ndarray) -> np.ndarray:
    """S @ series, where S adds the volume before to the volume after."""
    sums = np.zeros_like(series)
    sums[1:] += series[:-1]
    sums[:-1] += series[1:]
    return sums


def expected_autocorrelation(basis: np.ndarray) -> np.ndarray:
    """The residuals' lag-1 autocorrelation when the noise has each of `COEFFICIENTS`.

    With R = I − QQ' for the design's orthonormal basis Q, and V the noise's correlation matrix,
    it is tr(RSRV) / 2tr(RV). V is constant along diagonals, so only the sums along the diagonals
    of R and RSR matter, and those are cross-correlations of columns.
    """
    n = len(basis)
    padded = 2 * fft.next_fast_len(n, real=True)
    spectra = fft.rfft(basis.T, padded)

    def diagonal_sums(others: np.ndarray) -> np.ndarray:
        """Of Q times the columns with these spectra, adding each lag's upper and lower diagonal."""
        sums = 2 * fft.irfft((spectra * others.conj()).real.sum(axis=0))[:n]
        sums[0] /= 2
        return sums

    shifted = neighbour_sums(basis)
    variance = -diagonal_sums(spectra)
    variance[0] += n
    covariance = diagonal_sums(fft.rfft((shifted.T @ basis) @ basis.T - 2 * shifted.T, padded))
    covariance[1] += 2 * (n - 1)
    lagged, total = polyval(COEFFICIENTS, np.column_stack([covariance, variance]))
    return lagged / (2 * total)


def corrected(autocorrelation: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The coefficients, in steps of 0.01, that would leave these residual autocorrelations."""
    expected = np.maximum.accumulate(expected_autocorrelation(basis))
    return np.interp(autocorrelation, expected, COEFFICIENTS).round(2)


def ar_coefficient(design: Subspace, series: np.ndarray) -> float:
    """One series' AR(1) coefficient, corrected for what the design takes from its residuals."""
    residuals = design.residuals(series)
    autocorrelation = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    return float(corrected(autocorrelation, design.basis))


def pooled(values: np.ndarray, mask: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Each voxel's Gaussian-weighted mean over its neighbours within the mask."""
    smooth = Smoother(mask, affine, POOLING_FWHM_MM)
    return smooth(unmask(values, mask).T) / smooth(mask.T.astype(np.float32))


def whitened(series: np.ndarray, coefficient: float) -> np.ndarray:
    """As nilearn's `ARModel.whiten`. Its determinant is 1, so likelihoods need no extra term."""
    return np.concatenate([series[:1], series[1:] - coefficient * series[:-1]])
