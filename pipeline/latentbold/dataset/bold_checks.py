"""What can be known of a run's images without their BOLD values."""

from pathlib import Path

import numpy as np

from latentbold.dataset.images import load_map, open_image, same_grid, volume_chunks
from latentbold.errors import InputError


def require_series(bold: Path, n_non_steady: int) -> None:
    """Refuse an image that is no time series, or whose file ends early."""
    image = open_image(bold)
    if image.ndim != 4:
        raise InputError(f"{bold} has shape {image.shape}. A 4D time series is needed.")
    if n_non_steady >= image.shape[3]:
        raise InputError(f"every volume of {bold} is marked as non-steady. Exclude this run.")
    stored = image.dataobj
    expected = stored.offset + int(np.prod(stored.shape)) * stored.dtype.itemsize
    if not _has_length(Path(stored.file_like), expected):
        # A sound file may be padded, or compressed in pieces. Only reading it can tell.
        for _ in volume_chunks(bold):
            pass


def _has_length(path: Path, n_bytes: int) -> bool:
    """A gzip file's last four bytes are the length of its content, modulo 2³² (RFC 1952)."""
    if path.suffix != ".gz":
        return path.stat().st_size == n_bytes
    with path.open("rb") as file:
        file.seek(-4, 2)
        return int.from_bytes(file.read(), "little") == n_bytes % 2**32


def given_mask(bold: Path, mask_file: Path) -> np.ndarray:
    """The brain mask that came with an image."""
    image, (values, affine) = open_image(bold), load_map(mask_file)
    if not same_grid(values.shape, affine, image.shape, image.affine):
        raise InputError(
            f"{mask_file} is not on the voxel grid of {bold}. Use the mask that was written "
            "with that image."
        )
    if not (values > 0).any():
        raise InputError(f"{mask_file} is empty. Preprocess the run again, or exclude it.")
    return np.ascontiguousarray(values > 0)
