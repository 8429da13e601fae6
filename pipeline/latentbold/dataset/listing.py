"""The functional files of a BIDS folder, known by their names alone."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from latentbold.dataset.labels import natural_order, unpadded

Entities = Mapping[str, str]
IMAGES = ("nii.gz", "nii")


@dataclass(frozen=True)
class BidsFile:
    folder: Path
    name: str
    entities: Entities
    suffix: str
    extension: str

    @cached_property
    def path(self) -> Path:
        return self.folder / self.name

    @cached_property
    def plain(self) -> Entities:
        """The entities for comparing: without zero padding or letter case."""
        return {key: _plain(value) for key, value in self.entities.items()}

    @cached_property
    def role(self) -> str | None:
        """What the file is to an analysis, under the names of every fMRIPrep since 1.0."""
        description = self.entities.get("desc")
        if self.extension in IMAGES and "variant" not in self.entities:
            if (self.suffix, description) in {("bold", "preproc"), ("preproc", None)}:
                return "preprocessed"
            if (self.suffix, description) in {("mask", "brain"), ("brainmask", None)}:
                return "mask"
            if (self.suffix, description) == ("bold", None):
                return "raw"
        if self.extension == "tsv" and "confounds" in (self.suffix, description):
            return "confounds"
        return {("events", "tsv"): "events", ("bold", "json"): "sidecar"}.get(
            (self.suffix, self.extension)
        )

    def applies_to(self, plain: Entities, ignoring: Iterable[str] = ()) -> bool:
        """BIDS inheritance: every entity of this file is also one of `plain`."""
        return all(
            plain.get(key) == value for key, value in self.plain.items() if key not in ignoring
        )


_plain = cache(unpadded)


def image_files(path: Path) -> list[Path]:
    """The file itself, or both files of a .hdr/.img pair."""
    if pair := re.fullmatch(r"(.+)\.(?:hdr|img)(\.gz|)", path.name):
        return [path.with_name(f"{pair[1]}.{part}{pair[2]}") for part in ("hdr", "img")]
    return [path]


def _files_in(folder: Path) -> list[BidsFile]:
    files = []
    for name in _names_in(folder):
        stem, _, extension = name.partition(".")
        *pairs, suffix = stem.split("_")
        entities = {
            key: value for key, _, value in (pair.partition("-") for pair in pairs) if value
        }
        file = BidsFile(folder, name, entities, suffix, extension)
        if file.role:
            files.append(file)
    return files


def _names_in(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208 (several times faster)


def list_files(root: Path) -> dict[str, list[BidsFile]]:
    """Each participant's files, with those they inherit, the most general first."""
    shared = _files_in(root)
    listed = {}
    for participant in sorted(_names_in(root), key=natural_order):
        home = root / participant
        if participant.startswith("sub-") and home.is_dir():
            sessions = [home / name for name in _names_in(home) if name.startswith("ses-")]
            folders = [home, *sessions, *(parent / "func" for parent in (home, *sessions))]
            levels = [shared, *map(_files_in, folders)]
            listed[participant] = [
                file for files in levels for file in sorted(files, key=lambda f: len(f.entities))
            ]
    return listed
