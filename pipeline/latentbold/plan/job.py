"""One job: a stage, its arguments, and the files it waits for."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from latentbold import layout
from latentbold.plan.code import code_hash
from latentbold.resources import PACKAGE

LARGEST_HASHED_BYTES = 1_000_000


@dataclass(frozen=True)
class Job:
    stage: str
    arguments: Mapping[str, Any]
    """Only what the stage needs, because a change to any of them reruns it."""
    after: Iterable[Path] = ()
    """Other jobs' outputs that it reads."""
    code: Sequence[Path] = ()
    """Files that it runs or reads without importing them, such as a model."""

    @cached_property
    def user_files(self) -> list[Path]:
        """The user's files among the arguments. The checks report those that are missing."""
        paths = dict.fromkeys(path for path in paths_in(self.arguments) if path.is_absolute())
        return [path for path in paths if _fingerprint(path)]

    @cached_property
    def inputs(self) -> list[str]:
        return [str(path) for path in (layout.RECORDS_STAMP, *self.after)]

    @cached_property
    def as_json(self) -> str:
        """Snakemake's one parameter, which it compares with the last run's."""
        code = [PACKAGE / "stages" / f"{self.stage}.py", *filter(Path.is_file, self.code)]
        files = "".join(map(_fingerprint, self.user_files))
        return json.dumps(
            {
                "stage": self.stage,
                "arguments": to_jsonable_python(self.arguments),
                "code": code_hash(*code),
                "files": hashlib.sha256(files.encode()).hexdigest()[:16],
            }
        )


def paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel):
        yield from paths_in(list(vars(value).values()))
    elif is_dataclass(value):
        yield from paths_in([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, str | int | float | None):
                yield from paths_in(item)


@cache
def _fingerprint(path: Path) -> str:
    """Empty for a file that cannot be read.

    Snakemake alone would miss a file replaced by an older one, as `cp -p` and rsync leave it.
    """
    try:
        status = path.stat()
        if status.st_size > LARGEST_HASHED_BYTES or path.name.endswith((".nii", ".nii.gz")):
            return f"{status.st_size}:{status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return ""
