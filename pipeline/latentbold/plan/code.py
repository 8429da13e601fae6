"""A hash of the code that a stage runs, since Snakemake does not see imported modules."""

import hashlib
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from latentbold.resources import PACKAGE

IMPORT = re.compile(r"^\s*from (latentbold[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Their versions can change the numbers.
LIBRARIES = ("jax", "nilearn", "numpyro", "statsmodels", "tfce")
LIBRARY_IMPORT = re.compile(rf"^\s*(?:from|import) ({'|'.join(LIBRARIES)})\b", re.MULTILINE)


@cache
def code_hash(*files: Path) -> str:
    """Covers the files, every package module they import, and the libraries those rest on."""
    sources = sorted(map(_source, imported_closure(*files)))
    libraries = sorted({name for source in sources for name in LIBRARY_IMPORT.findall(source)})
    versions = [f"{name} {_version(name)}" for name in libraries]
    return hashlib.sha256("\0".join(sources + versions).encode()).hexdigest()[:16]


def imported_closure(*files: Path) -> set[Path]:
    pending, seen = list(files), set(files)
    while pending:
        new = _imported_files(pending.pop()) - seen
        seen |= new
        pending += new
    return seen


_version = cache(version)


@cache
def _source(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


@cache
def _imported_files(file: Path) -> frozenset[Path]:
    modules = []
    for module, names in IMPORT.findall(_source(file)):
        modules += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    stems = [PACKAGE.joinpath(*module.split(".")[1:]) for module in modules if "." in module]
    candidates = [
        path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py")
    ]
    return frozenset(path for path in candidates if path.is_file())
