"""The files that stand for results in Snakemake's eyes.

Snakemake deletes a job's declared outputs, with all that they hold, before the job and after its
failure. So rules declare a stamp for each output, and `written.py` removes the results themselves.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from latentbold import layout, written


def stamps(*outputs: Path) -> list[str]:
    return [str(layout.STAMPS / output) for output in outputs]


def outputs_of(stamp_files: Iterable[str]) -> list[Path]:
    return [Path(stamp).relative_to(layout.STAMPS) for stamp in stamp_files]


@contextmanager
def replacing(outputs: list[Path]) -> Iterator[None]:
    """Remove what was written for these outputs, and stamp them if the block remakes them."""
    for output in outputs:
        written.clear(output)
    try:
        yield
    except BaseException:
        for output in outputs:
            written.clear(output)
        raise
    for output in outputs:
        written.seal(output)
        # Snakemake takes a newer input for the same one unless its content differs too.
        (layout.STAMPS / output).write_text(json.dumps({"id": uuid4().hex}))
