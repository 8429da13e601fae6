from pathlib import Path

import pytest

from latentbold.dataset.discovery import BidsDataset
from latentbold.errors import InputError

MNI = "MNI152NLin2009cAsym"
OLDEST, OLDER, NEWER = "bold_confounds", "desc-confounds_regressors", "desc-confounds_timeseries"
BOLD = f"space-{MNI}_desc-preproc_bold.nii.gz"


def touch(root, names):
    for name in names:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}" if name.endswith(".json") else "")


def dataset(tmp_path, raw, derived, space=MNI, **chosen):
    def placed(name):
        folders = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
        return "/".join([*folders, "func", name]) if folders and "/" not in name else name

    touch(tmp_path / "raw", map(placed, raw))
    touch(tmp_path / "derived", map(placed, derived))
    return BidsDataset(tmp_path / "raw", tmp_path / "derived", space, chosen)


def test_runs_match_across_zero_padding_and_sort_by_number(tmp_path):
    found = dataset(
        tmp_path,
        [f"sub-1_task-a_run-{run:02d}_events.tsv" for run in (2, 10)],
        [f"sub-1_task-a_run-{run}_{BOLD}" for run in (2, 10)],
    ).runs("sub-1", "a")
    assert [run.name for run in found] == ["task-a_run-02", "task-a_run-10"]
    assert [run.bold.name for run in found] == [f"sub-1_task-a_run-{n}_{BOLD}" for n in (2, 10)]


def test_inheritance_agrees_with_pybids(tmp_path):
    bids = pytest.importorskip("bids")
    stems = [
        f"sub-{sub}_ses-{ses}_task-a_acq-fast_dir-AP_run-{run}"
        for sub in (1, 10)
        for ses in (1, 2)
        for run in (1, 2)
    ]
    raw = [
        *(f"{stem}_bold.nii.gz" for stem in stems),
        *("task-a_bold.json", "task-b_bold.json", "task-a_events.tsv"),
        "sub-1/sub-1_task-a_bold.json",
        f"{stems[1]}_bold.json",
        *(f"{stem}_events.tsv" for stem in stems[:3]),
    ]
    ours = dataset(tmp_path, raw, [f"{stem}_{BOLD}" for stem in stems])
    for name in raw:
        if name.endswith(".json"):
            (path,) = (tmp_path / "raw").rglob(Path(name).name)
            path.write_text(f'{{"Last": "{path.name}", "{path.stem}": 1}}')
    layout = bids.BIDSLayout(tmp_path / "raw", validate=False)

    runs = [run for participant in ours.participants for run in ours.runs(participant, "a")]
    assert [run.stem for run in runs] == stems
    for run in runs:
        (image,) = map(str, (tmp_path / "raw").rglob(f"{run.stem}_bold.nii.gz"))
        metadata = dict(layout.get_metadata(image))
        assert metadata.pop("Last") == run.raw_sidecars[-1].name
        assert set(metadata) == {path.stem for path in run.raw_sidecars}
        nearest = layout.get_nearest(
            image,
            suffix="events",
            extension=".tsv",
            ignore_strict_entities=["suffix", "extension"],
            all_=True,
        )
        assert Path(nearest[0]) == run.events


@pytest.mark.parametrize(
    ("one", "other", "entity"),
    [
        (f"space-{MNI}_res-1", f"space-{MNI}_res-2", "res"),
        (f"space-{MNI}_cohort-1", f"space-{MNI}_cohort-2", "cohort"),
        (f"echo-1_space-{MNI}", f"echo-2_space-{MNI}", "echo"),
        (f"part-phase_space-{MNI}", f"part-mag_space-{MNI}", "part"),
        (f"space-{MNI}", f"space-{MNI}_res-2", "res"),
    ],
)
def test_two_matching_images_name_the_entity_to_choose_by(tmp_path, one, other, entity):
    raw = ["sub-1_task-a_events.tsv"]
    derived = [
        f"sub-1_task-a_{version}_{kind}.nii.gz"
        for version in (one, other)
        for kind in ("desc-preproc_bold", "desc-brain_mask")
    ]
    with pytest.raises(InputError, match=f"Choose by `{entity}`"):
        dataset(tmp_path, raw, derived).runs("sub-1", "a")
    value = dict(pair.split("-") for pair in other.split("_"))[entity]
    (run,) = dataset(tmp_path, raw, derived, **{entity: [value]}).runs("sub-1", "a")
    assert (run.bold.name, run.mask.name) == tuple(derived[2:])


def test_a_run_with_events_but_no_image_is_not_lost(tmp_path):
    raw = [f"sub-1_task-a_run-{run}_events.tsv" for run in (1, 2)]
    runs = dataset(tmp_path, raw, [f"sub-1_task-a_run-1_{BOLD}"]).runs("sub-1", "a")
    assert [run.bold is None for run in runs] == [False, True]


def listed(reference_data, tmp_path, variant, space, **chosen):
    names = (reference_data / "fmriprep-variants" / variant / "files.txt").read_text().split()
    touch(tmp_path / "derived", names)
    (tmp_path / "raw" / next(n for n in names if "/func/" in n).split("/")[0]).mkdir(parents=True)
    return BidsDataset(tmp_path / "raw", tmp_path / "derived", space, chosen), names


@pytest.mark.reference
@pytest.mark.parametrize(
    ("variant", "space", "image", "mask", "confounds"),
    [
        ("v1-camelcase", "T1w", "bold_space-T1w_preproc", "bold_space-T1w_brainmask", OLDEST),
        ("regressors-sessions", "T1w", "space-T1w", None, OLDER),
        ("v20.2", MNI, f"space-{MNI}_res-2", None, NEWER),
        ("v21.0", MNI, f"space-{MNI}", None, NEWER),
        ("v21.0-narps", MNI, f"space-{MNI}_res-2", None, NEWER),
        ("v21.0-narps", "T1w", "space-T1w", None, NEWER),
        ("v25.2-multiecho", "MNI152NLin6Asym", "space-MNI152NLin6Asym_res-2", None, NEWER),
    ],
)
def test_real_listings_resolve(reference_data, tmp_path, variant, space, image, mask, confounds):
    found, names = listed(reference_data, tmp_path, variant, space)
    found.require_images()
    image, mask = (
        (image, mask) if mask else (f"{image}_desc-preproc_bold", f"{image}_desc-brain_mask")
    )
    runs = [
        run
        for participant in found.participants
        for task in found.values("task", "preprocessed")
        for run in found.runs(participant, task)
    ]
    expected = {Path(name).name for name in names if name.endswith(f"_{image}.nii.gz")}
    assert expected
    assert sorted(run.bold.name for run in runs if run.bold) == sorted(expected)
    for run in filter(lambda run: run.bold, runs):
        stem = run.bold.name.removesuffix(f"_{image}.nii.gz")
        assert run.mask.name == f"{stem}_{mask}.nii.gz"
        table = run.bold.with_name(f"{stem}_{confounds}.tsv")
        assert run.confounds == (table if table.exists() else None)
        if variant != "v1-camelcase":
            assert run.sidecars[-1].name == f"{stem}_{image}.json"


@pytest.mark.reference
def test_a_listing_of_confounds_alone_resolves_them(reference_data, tmp_path):
    found, names = listed(reference_data, tmp_path, "v20.1", MNI)
    runs = [run for name in found.participants for run in found.runs(name, "trust")]
    assert [run.confounds.name for run in runs] == [
        Path(n).name for n in names if n.endswith("tsv")
    ]


@pytest.mark.reference
def test_minimal_derivatives_are_refused(reference_data, tmp_path):
    found, _ = listed(reference_data, tmp_path, "v23.2-minimal", MNI)
    with pytest.raises(InputError, match="holds no preprocessed BOLD"):
        found.require_images()
