"""Gaussian smoothing as three matrix products, computed only where the mask needs it."""

import numpy as np

FWHM_PER_SD = np.sqrt(8 * np.log(2))
KERNEL_RADIUS_SD = 4


def _gaussian_matrix(size: int, sd: float) -> np.ndarray:
    """The matrix of `scipy.ndimage.gaussian_filter1d`, which reflects at the edges."""
    radius = int(KERNEL_RADIUS_SD * sd + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sd) ** 2)
    reflected = np.pad(np.arange(size), radius, mode="symmetric")
    matrix = np.zeros((size, size))
    for shift, weight in enumerate(weights / weights.sum()):
        matrix[np.arange(size), reflected[shift : shift + size]] += weight
    return matrix.astype(np.float32)


def file_positions(mask: np.ndarray) -> np.ndarray:
    """Where the voxels of `volume[mask]` lie in a flattened (z, y, x) volume."""
    return np.ravel_multi_index(np.nonzero(mask), mask.shape, order="F")


class Smoother:
    """Maps a (z, y, x) volume to `smooth(volume.T)[mask]`, as nilearn's `smooth_img` would."""

    def __init__(self, mask: np.ndarray, affine: np.ndarray, fwhm: float) -> None:
        sds = fwhm / FWHM_PER_SD / np.linalg.norm(affine[:3, :3], axis=0)
        box = tuple(slice(along.min(), along.max() + 1) for along in np.nonzero(mask))
        self._x, self._y, self._z = (
            _gaussian_matrix(size, sd)[kept]
            for size, sd, kept in zip(mask.shape, sds, box, strict=True)
        )
        self._positions = file_positions(mask[box])

    def __call__(self, volume: np.ndarray) -> np.ndarray:
        z, y, x = volume.shape
        smoothed = self._z @ volume.reshape(z, y * x)
        smoothed = self._y @ smoothed.reshape(-1, y, x)
        return (smoothed.reshape(-1, x) @ self._x.T).take(self._positions)
