"""Group maps, cluster tables and a summary for every contrast and test of one GLM."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentbold import layout
from latentbold.dataset.images import save_map
from latentbold.errors import listing, located, match_name
from latentbold.glm.group.analysis import RESULT_COLUMNS, analyse
from latentbold.glm.group.covariates import describe_left_out
from latentbold.glm.group.design import DESIGN_COLUMNS, TooFewParticipants, build_design
from latentbold.glm.group.effects import Effects, FirstLevel, Stack, read_covariates
from latentbold.glm.group.peaks import CLUSTER_COLUMNS
from latentbold.roi.atlases import anatomical_label
from latentbold.roi.definitions import Regions
from latentbold.roi.spaces import is_mni
from latentbold.seeds import seed_from
from latentbold.study.group import ALPHA, MEAN, Group
from latentbold.study.rois import Effect, Roi
from latentbold.tables import write_table

POOR_COVERAGE = 0.8
PEAK_COLUMNS = ("x", "y", "z", "label", "z_score", "p_fwe_peak")
SUMMARY_COLUMNS = {
    "glm": "The GLM.",
    "contrast": "The first-level contrast.",
    "test": "The group test.",
    "n": "Participants tested.",
    **DESIGN_COLUMNS,
    **RESULT_COLUMNS,
    **{name: f"Highest peak. {CLUSTER_COLUMNS[name]}" for name in PEAK_COLUMNS},
    "clusters": "The cluster table, in this folder; n/a if the test could not run.",
    "notes": "What limits this test.",
}
COUNTS = ("search_voxels", "connectivity", "draws", "exhaustive", "seed", "extent_fwe")


def run(
    *,
    glm: str,
    glms: dict[str, FirstLevel],
    group: Group,
    rois: dict[str, Roi],
    covariates: Path | None,
    space: str,
    threads: int,
) -> None:
    """`glms` holds this GLM, and those that its paired tests and small volumes refer to."""
    regions = Regions(rois, Effects(glms))
    table = read_covariates(covariates, regions.effects.participants)
    rows = []
    for contrast in glms[glm].contrasts:
        effect = Effect(glm, contrast)
        for name, test in group.tests.items():
            if test.applies_to(*effect):
                with located(f"group.tests.{name}, on {effect}"):
                    row = _run_test(effect, name, group, table, regions, space, threads)
                rows.append({**effect._asdict(), "test": name, "minus": test.minus, **row})
    summary = pd.DataFrame(rows, columns=list(SUMMARY_COLUMNS))
    summary = summary.astype(dict.fromkeys(COUNTS, "Int64"))
    write_table(layout.group_dir(glm) / "group_summary.tsv", summary, SUMMARY_COLUMNS)


def _run_test(
    effect: Effect,
    name: str,
    group: Group,
    covariates: pd.DataFrame,
    regions: Regions,
    space: str,
    threads: int,
) -> dict[str, Any]:
    """Write one test's maps and cluster table, and return its summary."""
    tested = regions.effects.tested(effect, group.tests[name])
    participants, absent = regions.effects.sample(tested)
    try:
        design = build_design(group.tests[name], covariates.loc[list(participants)])
    except TooFewParticipants as error:
        # Nobody asked for this test, so it must not stop the other contrasts.
        if name != MEAN:
            raise
        left_out = describe_left_out(absent)
        return {"n": len(participants), "left_out": left_out, "notes": f"Not tested; {error}"}

    stack = regions.effects.stack(tested, tuple(design.participants))
    small = [match_name(volume, regions.rois, "ROI") for volume in group.small_volumes]
    volumes = {roi: regions.on(roi, stack.affine).mask(stack.mask.shape) for roi in small}
    result = analyse(stack, design, group, volumes, seed_from("group", effect, name), threads)
    for stat, volume in result.maps.items():
        save_map(layout.group_map(*effect, name, stat), volume, stack.affine)

    clusters = result.clusters
    if is_mni(space):
        clusters["label"] = [anatomical_label(xyz) for xyz in clusters[list("xyz")].to_numpy()]
    circular = {roi: regions.circularity(roi, tested) for roi in small}
    clusters["notes"] = clusters["search_volume"].map(circular)
    p_columns = clusters.columns.str.fullmatch("p|p_.*")
    clusters.loc[clusters["notes"].notna(), p_columns] = np.nan
    path = layout.group_dir(effect.glm) / (
        f"group_contrast-{effect.contrast}_test-{name}_clusters.tsv"
    )
    write_table(path, clusters, CLUSTER_COLUMNS)
    return {
        "n": len(design.participants),
        "tested": design.tested,
        "tail": design.tail,
        "left_out": describe_left_out(absent | design.left_out),
        **result.summary,
        **clusters.iloc[0][list(PEAK_COLUMNS)],
        "clusters": path.name,
        "notes": _notes(stack, result.summary["draws"]),
    }


def _notes(stack: Stack, draws: int) -> str | None:
    notes = []
    if 0 < draws < 1 / ALPHA:
        notes.append(f"With {draws} draws, no corrected p can reach {ALPHA}.")
    if stack.resampled:
        notes.append(f"Resampled to the commonest grid: {', '.join(stack.resampled)}.")
    if (share := stack.mask.sum() / np.median(list(stack.n_voxels.values()))) < POOR_COVERAGE:
        fewest = sorted(stack.n_voxels, key=stack.n_voxels.__getitem__)[:3]
        notes.append(
            f"Only {share:.0%} of a typical participant's voxels have data from everybody "
            f"(fewest voxels: {listing(fewest)})."
        )
    return " ".join(notes) or None
