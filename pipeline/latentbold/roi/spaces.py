"""What the name of a space says about its coordinates."""

import re

NATIVE = re.compile(
    r"t[12]w|anat|func|bold(ref)?|sbref|run|session|individual|(fs)?native|orig|scanner|acpc|",
    re.IGNORECASE,
)
ADULT_MNI = re.compile(r"mni(152\w*|305|colin27)?|ixi549space|icbm452\w*", re.IGNORECASE)


def is_native(space: str | None) -> bool:
    """Whether each participant has coordinates of their own."""
    return bool(NATIVE.fullmatch(_template(space)))


def is_mni(space: str | None) -> bool:
    """Whether coordinates are those of the adult MNI brain, which the atlases describe."""
    return bool(ADULT_MNI.fullmatch(_template(space)))


def _template(space: str | None) -> str:
    return re.split("[:_]", space or "")[0]
