"""Whole-brain results: a page for each group map or, without a group, each participant's."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

from latentbold import layout
from latentbold.report.blocks import (
    Attention,
    Block,
    Cell,
    Facts,
    Figure,
    Link,
    Part,
    Row,
    Section,
    Severity,
    Table,
    Text,
    Viewer,
)
from latentbold.report.cells import corrected_p, effects, some
from latentbold.report.pages import BRAIN, OVERVIEW, map_page
from latentbold.report.plots.slices import statistic_map
from latentbold.report.results import Results
from latentbold.report.topics.behaviour_methods import SIDES
from latentbold.report.volumes import Volume
from latentbold.report.wording import ALPHA, counted, number, sentences
from latentbold.roi.atlases import anatomical_label
from latentbold.roi.spaces import is_mni

WHOLE_BRAIN = "whole brain"
MOST_ON_OVERVIEW = 12
MOST_FIRST_LEVEL_VIEWERS = 100
MOST_FIRST_LEVEL_CLUSTERS = 20
# Maps of −log10 p are float32.
ROUNDING = 1e-6
PEAK = {"x": "x", "y": "y", "z": "z", "label": "Region", "z_score": "Peak z"}
CLUSTERS = {
    "cluster": "Cluster",
    **PEAK,
    "extent": "Voxels",
    "p": "p",
    "p_fdr": "p FDR",
    "p_fwe_peak": "p FWE peak",
    "p_fwe_extent": "p FWE extent",
    "p_fwe_mass": "p FWE mass",
    "p_fwe_tfce": "p FWE TFCE",
    "notes": "Notes",
}


def parts(results: Results) -> Iterator[Part]:
    if results.group_glms:
        yield from _group(results)
    if results.scanned:
        yield from _first_level(results)


def _group(results: Results) -> Iterator[Part]:
    tests = results.group_tests
    figures = {}
    for index, test in tests.dropna(subset="clusters").to_dict("index").items():
        figures[index] = _group_figure(results, test)
        yield from _group_page(results, test, figures[index])
    source = layout.group_dir(results.group_glms[0]) / "group_summary.tsv"
    columns = {"glm": "GLM", "contrast": "Contrast", "test": "Test", "n": "n", **PEAK}
    columns |= {"p_fwe_peak": "p FWE peak"}
    caption = "The highest peak of each map, in mm. Click a contrast for its map and clusters."
    table = Table("maps", caption, tests, columns | {"notes": "Notes"}, source, _map_cell)
    yield Section(BRAIN, "Group maps", [table])

    if results.study.group.permutations:
        found, rule = tests[tests["p_fwe_peak"] <= ALPHA], f"family-wise correction at p ≤ {ALPHA}"
    else:
        found, rule = (
            tests.dropna(subset="z_fdr"),
            f"a false discovery rate of {results.study.group.fdr:g}",
        )
    text = (
        f"Of {counted(len(figures), 'group map')}, {len(found)} had a voxel that survives {rule}."
    )
    blocks: list[Block] = [Text(text, Link(BRAIN), "All maps")]
    if len(found):
        found = found.sort_values("z_score", key=abs, ascending=False, kind="stable")
        caption = (
            "The highest peak of each, in mm."
            if len(found) <= MOST_ON_OVERVIEW
            else f"The {MOST_ON_OVERVIEW} with the highest peaks, in mm."
        )
        blocks.append(
            Table("maps-found", caption, found.head(MOST_ON_OVERVIEW), columns, source, _map_cell)
        )
        blocks.append(figures[found.index[0]])
    yield Section(OVERVIEW, "Whole brain", blocks)

    for note, rows in tests.groupby("notes", sort=False):
        severity = Severity.SERIOUS if rows["clusters"].isna().any() else Severity.CHECK
        yield Attention(severity, f"Group maps of {some(effects(rows))}: {note}", Link(BRAIN))
    if len(rows := tests.dropna(subset="left_out")):
        first = map_page(*rows.iloc[0][["glm", "contrast", "test"]])
        text = f"Group maps of {some(effects(rows))} leave participants out."
        yield Attention(Severity.CHECK, text, Link(first))


def _map_cell(row: Row, column: str) -> Cell | None:
    if column == "contrast":
        of = row["test"] if "test" in row else row["participant_id"]
        return Cell(link=Link(map_page(row["glm"], row["contrast"], of)))
    return Cell(style="strong") if column == "p_fwe_peak" and row[column] <= ALPHA else None


def _group_figure(results: Results, test: Row) -> Figure:
    key = test["glm"], test["contrast"], test["test"]
    if test["draws"]:
        stat, level, rule = "logpPeak", ALPHA, f"voxelwise family-wise correction at p ≤ {ALPHA}"
    else:
        stat, level, rule = "logpFdr", test["fdr"], f"a false discovery rate of {test['fdr']:g}"
    survives = test["p_fwe_peak"] <= ALPHA if test["draws"] else pd.notna(test["z_fdr"])
    caption = sentences(
        f"{map_page(*key).title}: coloured at uncorrected p < {test['cluster_p']:g} "
        f"({SIDES[test['tail']]}).",
        f"Outlined voxels survive {rule}." if survives else f"No voxel survives {rule}.",
        "The upper slices cross the highest peak. Pale areas were not analysed.",
    )
    draw = partial(
        statistic_map,
        layout.group_map(*key, "z"),
        is_mni(results.study.space),
        test["z_cluster_forming"],
        test["tail"],
        [test[axis] for axis in "xyz"],
        (layout.group_map(*key, stat), -math.log10(level) - ROUNDING),
    )
    return Figure(map_page(*key).name, caption, draw)


def _group_page(results: Results, test: Row, figure: Figure) -> Iterator[Section]:
    glm, contrast, _ = key = test["glm"], test["contrast"], test["test"]
    page, image = map_page(*key), layout.group_map(*key, "z")
    facts = {
        "Participants": f"{test['n']:.0f}",
        "Tested": test["tested"],
        "Search volume": counted(test["search_voxels"], "voxel"),
        "Permutations": f"{test['draws']:,.0f}" if test["draws"] else "none",
    }
    thresholds = {"z for FWE 0.05": test["z_fwe"], f"z for FDR {test['fdr']:g}": test["z_fdr"]}
    facts |= {label: number(z) for label, z in thresholds.items() if pd.notna(z)}
    text = sentences(
        f"Contrast: {results.study.glms[glm].contrasts[contrast]}.",
        pd.notna(test["minus"]) and f"Within each participant, {test['minus']} is subtracted.",
        pd.notna(test["left_out"]) and f"Left out: {test['left_out']}.",
        test["notes"],
    )
    yield Section(page, "", [Text(text), Facts(facts), figure])
    peak = [test[axis] for axis in "xyz"]
    on_template = is_mni(results.study.space)
    viewer = Viewer(
        page.name + "-z", image, on_template, test["z_cluster_forming"], test["tail"], peak
    )
    yield Section(page, "Explore", [viewer, Text(f"The unthresholded map is {image.as_posix()}.")])

    source = layout.group_dir(glm) / test["clusters"]
    clusters = results.table(source)
    whole = clusters["search_volume"] == WHOLE_BRAIN
    caption = (
        "Up to three peaks per cluster, in mm; a row without a cluster is the highest voxel where "
        f"none forms. Bold: corrected p ≤ {ALPHA}."
    )
    table = Table(f"{page.name}-clusters", caption, clusters[whole], CLUSTERS, source, corrected_p)
    yield Section(page, "Clusters", [table])
    if not whole.all():
        columns = {"search_volume": "Volume"} | CLUSTERS
        caption = "Corrected within each volume, and not for the number of volumes."
        table = Table(
            f"{page.name}-volumes", caption, clusters[~whole], columns, source, corrected_p
        )
        yield Section(page, "Small volumes", [table])


def _first_level(results: Results) -> Iterator[Section]:
    study, rows = results.study, results.contrasts
    rows = rows[~rows["glm"].isin(results.group_glms) & (rows["estimable"] == 1)]
    if rows.empty:
        return
    threshold, on_template = -NormalDist().inv_cdf(study.group.cluster_p / 2), is_mni(study.space)
    rule = f"uncorrected p < {study.group.cluster_p:g} (two-sided)"
    peaks, figures = [], []
    for row in rows.to_dict("records"):
        glm, who, contrast = row["glm"], row["participant_id"], row["contrast"]
        page, image = map_page(glm, contrast, who), layout.first_level_map(glm, who, contrast, "z")
        clusters = _clusters(image, threshold, study.group.connectivity, on_template)
        top = clusters.to_dict("records")[0]
        peak = [top[axis] for axis in "xyz"]
        peaks.append({"participant_id": who, "glm": glm, "contrast": contrast, **top})
        caption = f"{page.title}: coloured at {rule}, in {study.space} space."
        draw = partial(statistic_map, image, on_template, threshold, "both", peak)
        figures.append(Figure(page.name, caption, draw))
        yield Section(page, "", [Text(f"Contrast: {row['expression']}."), figures[-1]])
        if len(rows) <= MOST_FIRST_LEVEL_VIEWERS:
            viewer = Viewer(page.name + "-z", image, on_template, threshold, "both", peak)
            yield Section(page, "Explore", [viewer])
        caption = (
            f"The highest peaks of clusters at {rule}, at most {MOST_FIRST_LEVEL_CLUSTERS}, in mm."
        )
        yield Section(
            page, "Clusters", [Table(f"{page.name}-clusters", caption, clusters, CLUSTERS)]
        )
    columns = {"participant_id": "Participant", "glm": "GLM", "contrast": "Contrast", **PEAK}
    caption = "The highest peak of each first-level map, in mm, without any correction."
    table = Table("first-level-maps", caption, pd.DataFrame(peaks), columns, cell=_map_cell)
    why = (
        "Group maps need two or more participants in a common space, so these are first-level maps."
    )
    yield Section(BRAIN, "First-level maps", [Text(why), table])
    shown: list[Block] = [table, figures[0]] if len(rows) <= MOST_ON_OVERVIEW else []
    yield Section(OVERVIEW, "Whole brain", [Text(why, Link(BRAIN), "All maps"), *shown])


def _clusters(image: Path, threshold: float, connectivity: int, labelled: bool) -> pd.DataFrame:
    """Each cluster's peak, highest first; without any cluster, the highest voxel."""
    z = Volume.read(image)
    touching = ndimage.generate_binary_structure(3, {6: 1, 18: 2, 26: 3}[connectivity])
    positive, n = ndimage.label(z.values >= threshold, touching)
    negative, _ = ndimage.label(z.values <= -threshold, touching)
    cluster, size = (positive + (negative + n) * (negative > 0)).ravel(), np.abs(z.values).ravel()
    members = np.flatnonzero(cluster) if cluster.any() else np.array([size.argmax()])
    members = members[np.argsort(-size[members], kind="stable")]
    _, first = np.unique(cluster[members], return_index=True)
    peaks = members[np.sort(first)][:MOST_FIRST_LEVEL_CLUSTERS]
    positions = apply_affine(z.affine, np.transpose(np.unravel_index(peaks, z.values.shape)))
    return pd.DataFrame(positions.round(2), columns=list("xyz")).assign(
        label=[anatomical_label(xyz) if labelled else None for xyz in positions],
        z_score=z.values.ravel()[peaks].astype(float),
        extent=np.bincount(cluster)[cluster[peaks]] * (cluster[peaks] > 0),
    )
