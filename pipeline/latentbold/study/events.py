"""Keys that tidy the events, and keys that leave data out."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat, ValidationInfo, field_validator

from latentbold.errors import InputError
from latentbold.study.section import OneOrMore, Section, StudyPath


class Recoding(Section):
    column: str = Field(description="The column to change.")
    values: dict[str, str | None] = Field(
        description="Each old value and its new one, all replaced at once. `null` means n/a."
    )
    participants: OneOrMore[str] | None = Field(
        None, description="Whose rows to change. Default: everyone's."
    )


class Join(Section):
    table: StudyPath = Field(description="A table of trials for all participants.")
    on: OneOrMore[str] = Field(
        min_length=1,
        description="Columns that both have and that identify a trial, such as `[run, trial]`.",
    )
    participant: str = Field("participant_id", description="The table's participant column.")
    where: str | None = Field(
        None, description="The table's rows to use; each must match the events. Default: all."
    )

    @field_validator("on")
    @classmethod
    def _not_by_time(cls, columns: list[str]) -> list[str]:
        if {name.casefold() for name in columns} <= {"onset", "duration", "run", "session"} and any(
            name.casefold() == "onset" for name in columns
        ):
            raise InputError("onsets do not identify trials. Join on a trial number.")
        return columns


class Tidying(Section):
    missing: OneOrMore[str] = Field(
        [], description="Codes that mean no value in any column, besides n/a; for example -99."
    )
    recode: list[Recoding] = Field([], description="Values to replace, applied in order.")
    join: Join | None = Field(None, description="A separate behaviour table to add to the events.")
    derive: dict[str, str] = Field(
        {},
        description="New columns, each an expression over earlier ones. An existing name is "
        "replaced, as in `onset: onset / 1000`.",
    )


class EventRules(Tidying):
    other_tasks: dict[str, Tidying] = Field(
        {},
        description="How to tidy tasks other than the study's: `same` for the steps above, `{}` "
        "for none, or steps of their own. The codes under `missing` apply to every task.",
    )

    @field_validator("other_tasks", mode="before")
    @classmethod
    def _same_steps(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            raise InputError("say how to tidy each task, as in `{reversal: same, localiser: {}}`.")
        same = Tidying.model_construct(**info.data)
        return {
            task: same if str(steps).casefold() == "same" else steps
            for task, steps in given.items()
        }


def _with_reasons(given: Any) -> Any:
    names = [given] if isinstance(given, str | int) else given
    if isinstance(names, list):
        if not all(isinstance(name, str | int | float) for name in names):
            raise InputError("give a list of names, or `name: reason` lines without dashes.")
        names = dict.fromkeys(names)
    if not isinstance(names, dict):
        return names
    if any(not str(name).strip(" ./") for name in names):
        raise InputError("one of the names is empty. Remove it.")
    return {name: reason or "listed in the study file" for name, reason in names.items()}


Reasons = Annotated[dict[str, str], BeforeValidator(_with_reasons)]


class Exclusions(Section):
    participants: Reasons = Field(
        {}, description="Participants to leave out of everything: a list, or each with a reason."
    )
    runs: Reasons = Field(
        {},
        description="Runs whose images to leave out, such as `sub-04_run-2`: a list, or each with "
        "a reason. Their trials still teach the models.",
    )
    files: Reasons = Field(
        {},
        description="Files of the dataset to pass over as if they were not there, by name or by a "
        "pattern such as `*_old_events.tsv` or `beh/*`: a list, or each with a reason.",
    )
    mean_fd_mm: PositiveFloat | None = Field(
        None,
        description="Leave out the images of runs whose mean framewise displacement is larger.",
    )
    max_fd_mm: PositiveFloat | None = Field(
        None, description="Leave out the images of runs with any larger framewise displacement."
    )
