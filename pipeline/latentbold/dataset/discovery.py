"""Matching each run's events, image, mask, confounds and sidecars."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, pairwise
from pathlib import Path

from latentbold.dataset.labels import natural_order, unpadded
from latentbold.dataset.listing import BidsFile, Entities, list_files
from latentbold.dataset.runs import Run
from latentbold.errors import InputError, listing, located, match_name, suggestion
from latentbold.files import require

# These tell runs apart; other entities (echo, part, rec, res, ...) tell versions of a run apart.
RUN_ENTITIES = ("ses", "task", "acq", "ce", "dir", "run")
NO_SPACE = "func"
ABSENT = "none"


@dataclass(frozen=True)
class BidsDataset:
    """A raw BIDS folder and, where there are images to analyse, its fMRIPrep derivatives."""

    bids_dir: Path
    fmriprep_dir: Path | None = None
    space: str = NO_SPACE
    chosen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of each entity to keep, in the order they were acquired."""

    @cached_property
    def raw(self) -> dict[str, list[BidsFile]]:
        with located("bids_dir"):
            if not (listed := list_files(require(self.bids_dir))):
                raise InputError(f"{self.bids_dir} has no sub-* folders. Name the dataset's root.")
        return listed

    @cached_property
    def derived(self) -> dict[str, list[BidsFile]]:
        return list_files(self.fmriprep_dir) if self.fmriprep_dir else {}

    @cached_property
    def participants(self) -> list[str]:
        return sorted({*self.raw, *self.derived}, key=natural_order)

    def values(self, entity: str, *roles: str) -> list[str]:
        """The values that an entity takes among files with these roles."""
        files = [*self.raw.values(), *self.derived.values()]
        default = NO_SPACE if entity == "space" else None
        found = {f.entities.get(entity, default) for fs in files for f in fs if f.role in roles}
        return sorted(filter(None, found), key=natural_order)

    def task_named(self, task: str | None) -> str:
        """The dataset's spelling of a task, or its only task when none is named."""
        tasks = self.values("task", "events", "preprocessed")
        if not tasks:
            raise InputError(f"{self.bids_dir} has no *_events.tsv files under sub-*/func.")
        if task is None and len(tasks) > 1:
            raise InputError(
                f"the dataset has several tasks. Set `task` to one of {listing(tasks)}."
            )
        return match_name(task, tasks, "task") if task else tasks[0]

    def require_images(self) -> None:
        """Stop unless the derivatives hold preprocessed BOLD in the study's space."""
        assert self.fmriprep_dir
        with located("fmriprep_dir"):
            require(self.fmriprep_dir)
        spaces = self.values("space", "preprocessed")
        if not spaces:
            raise InputError(
                f"{self.fmriprep_dir} holds no preprocessed BOLD (*_desc-preproc_bold.nii.gz). "
                "Point fmriprep_dir at the folder with the sub-* folders; if fMRIPrep ran with "
                "--level minimal, run it again with --level full."
            )
        with located("space"):
            match_name(self.space, spaces, "preprocessed BOLD in space")

    def require_chosen_values(self) -> None:
        for entity, values in self.chosen.items():
            present = self.values(entity, "events", "raw", "preprocessed", "confounds")
            for value in values:
                if unpadded(value) not in [*map(unpadded, present), ABSENT]:
                    hint = suggestion(value, present)
                    raise InputError(f"entities.{entity}: no file has '{entity}-{value}'. {hint}")

    def runs(self, participant: str, task: str) -> list[Run]:
        """A participant's runs of a task, in order."""
        raw, derived = (
            [file for file in files.get(participant, []) if self._wanted(file, participant, task)]
            for files in (self.raw, self.derived)
        )
        identities = sorted(_identities(raw, derived), key=self._position)
        runs = [self._assemble(participant, identity, raw, derived) for identity in identities]
        for (one, first), (other, second) in combinations(zip(identities, runs, strict=True), 2):
            if first.events and first.events == second.events and "_run-" in first.events.name:
                entity = _differing([one, other])
                if entity != "ses":
                    raise InputError(
                        f"{first.stem} and {second.stem} both match {first.events.name}. "
                        f"Choose one by `{entity}`, under `entities`."
                    )
        return runs

    def require_known_order(self, runs: Sequence[Run]) -> None:
        """Learning carries across runs, so their order may not rest on the alphabet."""
        for one, other in pairwise(run.entities for run in runs):
            entity = _differing([one, other], ("ses", "run", *RUN_ENTITIES))
            values = [one.get(entity, ABSENT), other.get(entity, ABSENT)]
            numbered = len({value.strip("0123456789") for value in values}) == 1
            if not numbered and entity not in self.chosen:
                everyones = self.values(entity, "events", "raw", "preprocessed")
                raise InputError(
                    f"{runs[0].participant}: the file names do not say whether "
                    f"{entity}-{values[0]} came before {entity}-{values[1]}. List them in the "
                    "order they were acquired, as in "
                    f"`entities: {{{entity}: [{listing(everyones, 100)}]}}`."
                )

    def unchosen(self, participant: str, task: str) -> list[str]:
        """The sessions, runs and so on of this task that `chosen` leaves out, as in `ses-pre`."""
        files = [*self.raw.get(participant, []), *self.derived.get(participant, [])]
        return sorted(
            {
                f"{key}-{file.plain[key]}"
                for key, values in self.chosen.items()
                for file in files
                if key in RUN_ENTITIES and key in file.plain and file.entities.get("task") == task
                if file.role != "sidecar" and file.plain[key] not in map(unpadded, values)
            }
        )

    def _wanted(self, file: BidsFile, participant: str, task: str) -> bool:
        own = {"sub": participant.removeprefix("sub-"), "task": task}
        if any(file.entities.get(key, value) != value for key, value in own.items()):
            return False
        if "task" not in file.entities and file.role != "sidecar":
            return False
        return all(
            file.plain[key] in map(unpadded, values)
            for key, values in self.chosen.items()
            if key in file.plain
        )

    def _position(self, identity: Entities) -> list[tuple]:
        def place(entity: str) -> tuple:
            value = unpadded(identity.get(entity, ABSENT))
            listed = [*map(unpadded, self.chosen.get(entity, [])), value]
            return listed.index(value), natural_order(value)

        return [place(entity) for entity in ("ses", "run", *RUN_ENTITIES)]

    def _assemble(
        self, participant: str, identity: Entities, raw: list[BidsFile], derived: list[BidsFile]
    ) -> Run:
        own = [file for file in derived if _plain(_identity(file)) == _plain(identity)]
        in_space = [f for f in own if f.plain.get("space", NO_SPACE) == unpadded(self.space)]
        bold = self._only([file for file in in_space if file.role == "preprocessed"])
        wanted = {"sub": participant.removeprefix("sub-"), "space": self.space, "desc": "preproc"}
        entities = bold.plain if bold else _plain({**identity, **wanted})
        # The echoes and parts of a run share its events and its timing.
        raw_entities = {"echo": "1", "part": "mag", **entities}

        def matching(files: list[BidsFile], role: str, *ignoring: str) -> list[BidsFile]:
            known = entities if files is not raw else raw_entities
            return [
                file for file in files if file.role == role and file.applies_to(known, ignoring)
            ]

        def most_specific(files: list[BidsFile]) -> Path | None:
            return max(reversed(files), key=lambda file: len(file.plain)).path if files else None

        events = matching(raw, "events") or matching(raw, "events", "echo", "part", "rec")
        confounds = most_specific(matching(own, "confounds", "desc"))
        described = confounds and confounds.with_suffix(".json")
        return Run(
            participant=participant,
            name="_".join(f"{key}-{value}" for key, value in identity.items()),
            events=events[-1].path if events else None,
            bold=bold.path if bold else None,
            mask=most_specific(matching(in_space, "mask", "desc")),
            confounds=confounds,
            confounds_sidecar=described if described and os.path.lexists(described) else None,
            sidecars=tuple(file.path for file in matching(derived, "sidecar")),
            raw_sidecars=tuple(file.path for file in matching(raw, "sidecar")),
        )

    def _only(self, images: list[BidsFile]) -> BidsFile | None:
        for key, values in self.chosen.items():
            if ABSENT not in values:
                images = [image for image in images if key in image.plain] or images
        if "echo" not in self.chosen:
            images = [image for image in images if "echo" not in image.plain] or images
        if len(images) > 1:
            both = f"{images[0].name} and {images[1].name} are the same run"
            if images[0].plain == images[1].plain:
                raise InputError(f"{both}. Remove one.")
            entity = _differing([image.entities for image in images])
            values = sorted({image.entities.get(entity, ABSENT) for image in images})
            raise InputError(
                f"{both}. Choose by `{entity}` ({listing(values)}), as in "
                f"`entities: {{{entity}: {values[0]}}}`."
            )
        return images[0] if images else None


def _identity(file: BidsFile) -> Entities:
    return {key: file.entities[key] for key in RUN_ENTITIES if key in file.entities}


def _plain(entities: Entities) -> Entities:
    return {key: unpadded(value) for key, value in entities.items()}


def _identities(raw: list[BidsFile], derived: list[BidsFile]) -> Iterable[Entities]:
    """Every run that has an image or confounds, and every events file that serves none of them."""
    found = {
        frozenset(_plain(_identity(file)).items()): _identity(file)
        for file in derived + raw
        if file.role in {"raw", "preprocessed", "confounds"}
    }
    for file in reversed(raw):
        if file.role == "events" and "sub" in file.entities:
            key = frozenset(_plain(_identity(file)).items())
            if key in found or not any(key <= other for other in found):
                found[key] = _identity(file)
    return found.values()


def _differing(entities: Sequence[Entities], order: Iterable[str] = ()) -> str:
    keys = [*order, *(key for each in entities for key in each)]
    return next(k for k in keys if len({unpadded(each.get(k, "")) for each in entities}) > 1)
