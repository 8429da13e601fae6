"""Results that the study no longer asks for, which must not pass for current ones."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from latentbold import layout
from latentbold.plan.plan import Plan

SUPERSEDED = layout.WORK / "superseded"


def set_aside_superseded(plan: Plan, in_use: Collection[Path]) -> list[Path]:
    """Move them rather than delete them, in case they were still wanted."""
    moved = []
    for path in list(_superseded(plan, in_use)):
        # Snakemake stamps each folder that a job made; a folder without a stamp is the user's.
        if path.is_file() or any(path.rglob(".snakemake_timestamp")):
            shutil.rmtree(SUPERSEDED / path, ignore_errors=True)
            (SUPERSEDED / path).parent.mkdir(parents=True, exist_ok=True)
            path.replace(SUPERSEDED / path)
            moved.append(path)
    return moved


def _superseded(plan: Plan, in_use: Collection[Path]) -> Iterator[Path]:
    study, imaging, here = plan.study, plan.imaging, Path()
    wanted = {path for target in layout.TARGETS for path in plan.outputs(target)} | {*in_use}
    wanted |= {parent for path in wanted for parent in path.parents}
    owned = ["glm-*", "glm-*/*", "regressors/*", "regressors/*/*", "comparison-*", "analyses/*"]
    owned += ["analyses/amplitudes-*/*"]
    for pattern in [*owned, "recovery/*", str(layout.ROI), str(layout.BEHAVIOUR)]:
        yield from (path for path in here.glob(f"{pattern}/") if path not in wanted)
    for folder in layout.BEHAVIOUR.glob("*/"):
        if folder.name in study.models:
            yield from _others(folder, set(plan.behaviour.participants))
            if all(glm.parameters != "group" for glm in study.glms.values()):
                yield layout.group_latents_dir(folder.name)
            if folder.name not in plan.hierarchical.models:
                yield layout.posterior_dir(folder.name)
        elif any(folder.glob("sub-*/*_fit.json")):
            yield folder
    for name in study.comparisons:
        yield from _others(layout.comparison_dir(name).parent, imaging.compared(name))
    if not study.group.needs_covariates:
        yield from (layout.COVARIATES, layout.COVARIATES.with_suffix(".json"))


def _others(folder: Path, participants: Collection[str]) -> Iterator[Path]:
    return (path for path in folder.glob("sub-*") if path.name not in participants)
