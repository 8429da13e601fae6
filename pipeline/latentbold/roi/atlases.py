"""The bundled atlases, and label images that follow their pattern."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from latentbold.dataset.images import load_map
from latentbold.errors import InputError, match_name
from latentbold.resources import WORKFLOW
from latentbold.tables import column, read_table

LABELLING_ATLAS = "harvard_oxford"
NEARBY_MM = 6


def atlas_image(atlas: str) -> Path:
    images = {
        path.name.removesuffix(".nii.gz"): path for path in (WORKFLOW / "atlases").glob("*.nii.gz")
    }
    return images[match_name(re.sub(r"[- ]", "_", atlas), images, "atlas")]


def label_values(image: Path, labels: Sequence[str]) -> list[int]:
    """The voxel value of each label: an integer, or a name in the TSV beside the image."""
    values = []
    for label in labels:
        if label.isdecimal():
            values.append(int(label))
            continue
        if not _table_beside(image).exists():
            raise InputError(
                f"label '{label}' is not an integer, and there is no {_table_beside(image).name} "
                f"beside {image} to look it up in. Give the voxel value."
            )
        known = {name.replace("_", " "): value for name, value in _labels(image).items()}
        values.append(known[match_name(label.replace("_", " "), known, "label")])
    return values


def anatomical_label(position: np.ndarray) -> str | None:
    """The Harvard-Oxford region at an MNI position in mm, or failing that the one nearby."""
    positions, names = _labelled_voxels()
    offsets = np.abs(positions - position)
    distances = np.einsum("ij,ij->i", offsets, offsets)
    nearest = distances.argmin()
    if distances[nearest] > NEARBY_MM**2:
        return None
    inside = offsets[nearest].max() <= 1  # half of a 2 mm voxel
    return str(names[nearest]) if inside else f"near {names[nearest]}"


def _table_beside(image: Path) -> Path:
    return image.with_name(image.name.removesuffix(".gz")).with_suffix(".tsv")


def _labels(image: Path) -> dict[str, int]:
    table = read_table(_table_beside(image), text=["name"])
    return dict(zip(column(table, "name"), column(table, "index"), strict=True))


@cache
def _labelled_voxels() -> tuple[np.ndarray, np.ndarray]:
    image = atlas_image(LABELLING_ATLAS)
    volume, affine = load_map(image)
    names = np.empty(int(volume.max()) + 1, object)
    for name, value in _labels(image).items():
        names[value] = name
    return apply_affine(affine, np.argwhere(volume)), names[volume[volume != 0].astype(int)]
