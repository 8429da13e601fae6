"""Ways in which a dataset's files go wrong. Each takes the inputs and a random generator."""

from functools import partial

import numpy as np
import pandas as pd

from damage.inputs import AFFINE, DERIVATIVES, PARTICIPANTS, Image, Link, as_bytes

EVENTS, CONFOUNDS, PEOPLE = "*_events.tsv", "*_timeseries.tsv", "participants.tsv"
BOLD, MASK, SIDECAR = "*_bold.nii.gz", "*_mask.nii.gz", "*_bold.json"
PARCELS, LABELS, DESCRIPTION = "parcels.nii.gz", "parcels.tsv", "dataset_description.json"
EARLY, LATE = "2020-01-01T09:00:00", "2020-01-01T09:30:00"


def one(options, rng):
    return options[rng.integers(len(options))]


def _cell(table, rng, column, value):
    chosen = np.arange(len(table)) == rng.integers(max(len(table), 1))
    return _column(
        table, rng, column, table.get(column, table.iloc[:, 0]).astype(object), chosen, value
    )


def _column(table, rng, column, values, where=False, other=None):
    return table.assign(**{column: np.where(where, other, values) if np.any(where) else values})


def cell(column, value):
    return partial(_cell, column=column, value=value)


def whole(column, value):
    return lambda table, rng: table.assign(**{column: value})


def without(column):
    return lambda table, rng: table.drop(columns=column, errors="ignore")


def _onsets(change):
    def changed(table, rng):
        return table.assign(onset=change(pd.to_numeric(table.get("onset"), errors="coerce")))

    return changed


def _values(change):
    return lambda image, rng: Image(change(image.values), image.affine)


def _only(where):
    def kept(values):
        blank = np.zeros_like(values)
        blank[where] = values[where]
        return blank

    return _values(kept)


def _shifted(mm):
    return lambda image, rng: Image(image.values, AFFINE + np.eye(4, k=3) * mm)


def _text(old, new, count=-1):
    return lambda content, rng: as_bytes(content).replace(old, new, count)


OF_ANY_FILE = {
    "empty": lambda content, rng: b"",
    "unfetched": lambda content, rng: Link("../.git/annex/objects/absent"),
    "deleted": lambda content, rng: None,
    "not text": lambda content, rng: b"\xff\xfe\x00garbage",
}
OF_ANY_TABLE = {
    "no rows": lambda table, rng: table[:0],
    "one row": lambda table, rng: table[:1],
    "last row twice": lambda table, rng: pd.concat([table, table[-1:]]),
    "Windows line ends": _text(b"\n", b"\r\n"),
    "semicolons and decimal commas": lambda table, rng: (
        as_bytes(table).replace(b"\t", b";").replace(b".", b",")
    ),
    "an unclosed quote": _text(b"\n", b'\n"', 2),
    "an unused column of pairs": whole("click", "512,384"),
    "an unused note": whole("note", 'said "no"\n\tthen left'),
}
OF_ANY_IMAGE = {
    "cut short": lambda image, rng: as_bytes(image)[:-200],
    "shifted": _shifted(2),
    "cropped": _values(lambda values: values[1:]),
}
OF_MASKS = {
    "all zero": _values(np.zeros_like),
    "all NaN": _values(lambda values: np.full(values.shape, np.nan, "f4")),
    "one corner": _only(np.s_[:2, :2, :2]),
    "the other corner": _only(np.s_[-2:, -2:, -2:]),
    "two volumes": _values(lambda values: np.stack([values, values], axis=-1)),
}
OF_CONTENT = {
    EVENTS: OF_ANY_TABLE
    | {
        f"{name} n/a once": cell(name, None)
        for name in ("onset", "duration", "key", "points", "kind")
    }
    | {f"{name} n/a throughout": whole(name, None) for name in ("onset", "key", "rt", "kind")}
    | {f"no {name}": without(name) for name in ("onset", "duration", "key", "rt", "kind")}
    | {
        "a stray key": cell("key", 9),
        "one key only": whole("key", 1),
        "no reward": whole("points", 0),
        "a word for a time": cell("rt", "slow"),
        "a negative time": cell("rt", -1),
        "times in milliseconds": whole("rt", 650),
        "all times zero": whole("rt", 0),
        "a third kind": cell("kind", "rest"),
        "a kind in capitals": cell("kind", "SELF"),
        "a kind called missed": cell("kind", "missed"),
        "an onset after the scan": cell("onset", 400),
        "an onset long before it": cell("onset", -90),
        "a negative duration": cell("duration", -1),
        "milliseconds": _onsets(lambda onsets: onsets * 1000),
        "a raw clock": _onsets(lambda onsets: onsets + 5000),
        "shuffled": lambda table, rng: table.iloc[rng.permutation(len(table))],
        "a latent variable's name": whole("prediction_error", 1),
        "our own column's name": whole("run_id", "x"),
    },
    CONFOUNDS: OF_ANY_TABLE
    | {
        "a row short": lambda table, rng: table[:-1],
        "a gap": cell("trans_x", None),
        "constant": whole("trans_x", 0),
        "no displacement": without("framewise_displacement"),
        "displacement n/a throughout": whole("framewise_displacement", None),
        "large movements": whole("framewise_displacement", 3),
        "all non-steady": whole("non_steady_state_outlier00", 1),
    },
    PEOPLE: OF_ANY_TABLE
    | {
        "someone unlisted": lambda table, rng: table[1:],
        "someone without files": lambda table, rng: pd.concat(
            [table, table[:1].assign(participant_id="sub-09")]
        ),
        "an age n/a": cell("age", None),
        "an age in words": cell("age", "89+"),
        "one age for all": whole("age", 30),
        "no ages": whole("age", None),
        "a group of one": cell("group", "relative"),
        "a summary's name": whole("speed", 1),
    },
    LABELS: OF_ANY_TABLE
    | {
        "no index": without("index"),
        "an index n/a": cell("index", None),
        "a name n/a": cell("name", None),
        "one name twice": whole("name", "front"),
    },
    BOLD: OF_ANY_IMAGE
    | {
        "one volume": _values(lambda values: values[..., 0]),
        "volumes trimmed": _values(lambda values: values[..., 4:]),
    },
    MASK: OF_ANY_IMAGE | OF_MASKS,
    PARCELS: OF_ANY_IMAGE | OF_MASKS | {"far away": _shifted(300)},
    SIDECAR: {
        "a list": lambda content, rng: [2.0],
        "no TR": lambda content, rng: {},
        "TR in milliseconds": lambda content, rng: {"RepetitionTime": 2000},
        "TR in words": lambda content, rng: {"RepetitionTime": "2 s"},
    },
    DESCRIPTION: {
        "a list": lambda content, rng: ["Small"],
        "odd values": lambda content, rng: {"Name": 7, "GeneratedBy": "fMRIPrep"},
    },
}


def _change_file(inputs, rng, pattern, change, kind):
    if not (candidates := inputs.matching(pattern, kind)):
        return
    name = one(candidates, rng)
    content = inputs.files[name]
    if (changed := change(content, rng)) is None:
        del inputs.files[name]
    else:
        inputs.files[name] = changed
    if name in inputs.trials and isinstance(changed, pd.DataFrame):
        inputs.trials[name] = list(changed["trial"])
    elif changed is None:
        inputs.trials.pop(name, None)


def _move(inputs, rng, old, new, keep=False):
    """Rename whatever of one participant's has `old` in its path; to None deletes it."""
    who = one(PARTICIPANTS, rng)
    old, new = old.format(who), new and new.format(who)
    for by_path in (inputs.files, inputs.trials):
        for name in [name for name in by_path if old in name and who in name]:
            content = by_path[name] if keep else by_path.pop(name)
            if new:
                by_path[name.replace(old, new)] = content


def _link_folder(inputs, rng, folder):
    who = one(PARTICIPANTS, rng)
    folder = folder.format(who)
    if any(name.startswith(f"{folder}/") for name in inputs.files):
        inputs.files = {k: v for k, v in inputs.files.items() if not k.startswith(f"{folder}/")}
        inputs.files[folder] = Link("/no/such/disk")


def _regrid(inputs, rng, part, mm):
    who = one(PARTICIPANTS, rng)
    for name in inputs.matching(f"{who}_*{part}*.nii.gz", Image):
        inputs.files[name] = _shifted(mm)(inputs.files[name], rng)


def _second_version(inputs, rng):
    if candidates := inputs.matching("*run-2_events.tsv", pd.DataFrame):
        original = one(candidates, rng)
        name = original.replace("run-2", "run-02")
        inputs.files[name] = inputs.files[original].assign(version=2)
        inputs.trials[name] = inputs.trials[original]


def _list_scans(inputs, rng, times):
    who = one(PARTICIPANTS, rng)
    runs = range(1, len(times) + 1)
    names = [f"func/{who}_task-bandit_run-{run}_bold.nii.gz" for run in runs]
    if not isinstance(inputs.files.get(f"bids/{who}"), Link):
        scans = pd.DataFrame({"filename": names, "acq_time": times})
        inputs.files[f"bids/{who}/{who}_scans.tsv"] = scans


DAMAGES = {
    f"{pattern}: {name}": partial(
        _change_file, pattern=pattern, change=change, kind=(pd.DataFrame, Image, dict)
    )
    for pattern, changes in OF_CONTENT.items()
    for name, change in (OF_ANY_FILE | changes).items()
} | {
    "a run is absent": partial(_move, old="run-2", new=None),
    "a run has another task's name": partial(_move, old="bandit_run-2", new="other_run-2"),
    "a run is there in two versions": _second_version,
    "a run has an acquisition label": partial(_move, old="_run-2", new="_acq-b_run-2"),
    "a run's events are under beh": partial(
        _move,
        old="func/{0}_task-bandit_run-2_events",
        new="beh/{0}_task-bandit_run-3_events",
        keep=True,
    ),
    "someone has no images": partial(_move, old=f"{DERIVATIVES}/{{0}}", new=None),
    "someone has only images": partial(_move, old="bids/{0}", new=None),
    "someone has a plus in their label": partial(_move, old="{0}", new="{0}+b"),
    "someone's folder is a broken link": partial(_link_folder, folder="bids/{0}"),
    "someone's func is a broken link": partial(_link_folder, folder="bids/{0}/func"),
    "someone's images are a broken link": partial(_link_folder, folder=f"{DERIVATIVES}/{{0}}"),
    "runs were acquired backwards": partial(_list_scans, times=[LATE, EARLY]),
    "a run has no time": partial(_list_scans, times=[LATE, None]),
    "a run's time is in words": partial(_list_scans, times=[EARLY, "after lunch"]),
    "a listed run has no files": partial(_list_scans, times=[EARLY, LATE, LATE]),
    "a run is on another grid": partial(_regrid, part="run-2", mm=2),
    "someone is on another grid": partial(_regrid, part="run", mm=2),
    "someone is far from the others": partial(_regrid, part="run", mm=100),
}
