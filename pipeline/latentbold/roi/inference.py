"""Group tests of ROI estimates."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentbold.errors import located
from latentbold.glm.group import regression
from latentbold.glm.group.covariates import describe_left_out
from latentbold.glm.group.design import DESIGN_COLUMNS, Design, TooFewParticipants, build_design
from latentbold.roi.definitions import Regions, inflation_note
from latentbold.study.group import MEAN, GroupTest
from latentbold.study.rois import Effect

KEY_COLUMNS = {
    "glm": "The GLM.",
    "contrast": "The first-level contrast.",
    "roi": "The region.",
    "test": "The group test.",
}
TEST_COLUMNS = {
    **KEY_COLUMNS,
    **{name: text for name, text in regression.RESULT_COLUMNS.items() if name not in ("df", "r")},
    "p_corrected": "Holm's correction across the ROIs with a p for this contrast and test.",
    **regression.RESULT_COLUMNS,
    **DESIGN_COLUMNS,
    "notes": "Why a statistic is withheld or adjusted.",
}
POINT_COLUMNS = {
    **KEY_COLUMNS,
    "participant_id": "The participant.",
    "estimate": "The value tested: an ROI estimate, or a paired difference of two.",
    "covariate": "The covariate whose slope is tested.",
    "covariate_value": "Its value, neither centred nor adjusted.",
    "group": "The participant's group, when groups are compared.",
}
WITHHELD = dict.fromkeys(["ci_low", "ci_high", "t", "p"], np.nan)


def run_tests(
    estimates: pd.DataFrame,
    tests: Mapping[str, GroupTest],
    covariates: pd.DataFrame,
    regions: Regions,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every test of every contrast in every ROI, and the points behind all but `mean`.

    A GLM with one participant has no tests.
    """
    values = {
        Effect(*key): rows.pivot(index="participant_id", columns="roi", values="estimate")
        for key, rows in estimates.groupby(["glm", "contrast"], sort=False)
    }
    rows, points = [], []
    for effect in regions.effects:
        if len(regions.effects.glms[effect.glm].participants) < 2:
            continue
        for name, test in tests.items():
            if not test.applies_to(*effect):
                continue
            tested = regions.effects.tested(effect, test)
            key = {"glm": effect.glm, "contrast": effect.contrast, "test": name}
            with located(f"group.tests.{name}, on {effect}"):
                family = list(_family(values, tested, test, name == MEAN, covariates, regions))
            rows += _with_holm([key | row for row, _ in family])
            points += [shown.assign(**key) for _, shown in family if name != MEAN]
    return (
        pd.DataFrame(rows, columns=list(TEST_COLUMNS)),
        (pd.concat(points) if points else pd.DataFrame()).reindex(columns=list(POINT_COLUMNS)),
    )


def _family(
    values: Mapping[Effect, pd.DataFrame],
    tested: tuple[Effect, ...],
    test: GroupTest,
    automatic: bool,
    covariates: pd.DataFrame,
    regions: Regions,
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """One test in each ROI: its result and its points."""
    participants, absent = regions.effects.sample(tested)
    first, *subtracted = (
        values.get(effect, pd.DataFrame()).reindex(index=participants, columns=list(regions.rois))
        for effect in tested
    )
    designs: dict[tuple[str, ...], Design] = {}
    for roi, estimates in (first - sum(subtracted)).items():
        uncovered = dict.fromkeys(estimates.index[estimates.isna()], f"no data in {roi}")
        covered = tuple(estimates.dropna().index)
        row = {"roi": roi, "minus": test.minus, "tail": test.tail}
        with located(f"ROI {roi}"):
            try:
                if covered not in designs:
                    designs[covered] = build_design(test, covariates.loc[list(covered)])
            except TooFewParticipants as error:
                # Nobody asked for this test, so it must not stop the others.
                if not automatic:
                    raise
                left_out = describe_left_out(absent | uncovered)
                notes = f"Not tested; {error}"
                yield (
                    row | {"n": len(covered), "left_out": left_out, "notes": notes},
                    pd.DataFrame(),
                )
                continue
        design = designs[covered]
        row |= _result(estimates, design, roi, tested, regions)
        row["left_out"] = describe_left_out(absent | uncovered | design.left_out)
        yield row, _points(estimates, design).assign(roi=roi)


def _result(
    estimates: pd.Series, design: Design, roi: str, tested: tuple[Effect, ...], regions: Regions
) -> dict[str, Any]:
    circular = regions.circularity(roi, tested)
    inflation = 1.0 if circular or design.ignores_mean else regions.inflation(roi, tested)
    result = {**regression.test(estimates, design, inflation), "tested": design.tested}
    if circular:
        return result | WITHHELD | {"notes": circular}
    if pd.isna(result["t"]):
        return result | {"notes": "No p-value: the estimates do not vary between participants."}
    return result | {"notes": inflation_note(inflation)}


def _points(estimates: pd.Series, design: Design) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "participant_id": design.matrix.index,
            "estimate": estimates[design.participants],
            "covariate": None if design.covariate is None else design.covariate.name,
            "covariate_value": design.covariate,
            "group": design.groups,
        }
    )


def _with_holm(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    # statsmodels collects garbage on each call, which would cost more than the tests.
    ranked = sorted((row for row in rows if pd.notna(row.get("p"))), key=lambda row: row["p"])
    corrected = 0.0
    for rank, row in enumerate(ranked):
        row["p_corrected"] = corrected = min(1.0, max(corrected, row["p"] * (len(ranked) - rank)))
    return rows
