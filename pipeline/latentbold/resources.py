"""Where the Snakefile, study files and atlases are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_CHECKOUT = PACKAGE.parents[1]

# An editable install also holds a copy of these files, which goes stale: the checkout comes first.
WORKFLOW = _CHECKOUT if PACKAGE.parent.name == "pipeline" else PACKAGE / "workflow"
