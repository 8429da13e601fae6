"""Keys for hierarchical fits, joint likelihoods, held-out trials and single-trial amplitudes."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from latentbold.errors import InputError, match_name
from latentbold.study.glms import Glm
from latentbold.study.section import OneOrMore, Section

MOST_DRAWS = 20_000


class Sampling(Section):
    """How the No-U-Turn sampler runs."""

    chains: int = Field(4, ge=2, le=16, description="Chains, each from its own random start.")
    warmup: int = Field(
        300, ge=50, le=MOST_DRAWS, description="Iterations per chain that tune the sampler."
    )
    draws: int = Field(500, ge=50, le=MOST_DRAWS, description="Draws kept per chain, at least.")
    max_draws: int = Field(
        2000,
        ge=50,
        le=MOST_DRAWS,
        description="While R-hat or the effective size falls short, each chain adds `draws` more, "
        "up to this many.",
    )
    target_accept: float = Field(
        0.8, ge=0.5, lt=1, description="Higher values take smaller steps, and diverge less often."
    )


class JointSignal(Section):
    """A regression of one trial-wise signal on a model's variables."""

    terms: dict[str, str] = Field(
        min_length=1,
        description="Regressors besides the intercept: a list of columns and latent variables, or "
        "a mapping from names to expressions over both.",
    )
    offsets: dict[str, Annotated[float, Field(gt=0)]] = Field(
        {},
        description="Parameters that may differ in the learner that this signal follows, each "
        "with the prior SD of its offset.",
    )

    @field_validator("terms", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        terms: dict[Any, Any] = {}
        for item in given if isinstance(given, list) else [given]:
            terms |= item if isinstance(item, dict) else {str(item): str(item)}
        return terms

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if taken := {"intercept", "noise"}.intersection(self.terms):
            raise InputError(f"every signal has its own '{min(taken)}'. Rename your term.")
        return self


class HeldOut(Section):
    """Further fits that leave some trials out of the likelihood, and then predict them."""

    trials: OneOrMore[str] = Field(
        min_length=1,
        description="The condition for the trials held out, such as `run >= 7`. Several "
        "conditions are folds, each with its own fit.",
    )
    models: OneOrMore[str] | None = Field(None, description="The models to test. Default: all.")
    observed: str | None = Field(
        None, description="A behaviour whose mean is predicted for each participant."
    )
    predicted: str | None = Field(None, description="The models' counterpart of `observed`.")
    where: str | None = Field(None, description="The rows of those means. Default: all held out.")

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if bool(self.observed) != bool(self.predicted) or (self.where and not self.observed):
            raise InputError("give both `observed` and `predicted`, or neither and no `where`.")
        return self


class Amplitudes(Section):
    """The response to each single trial of one event, in each ROI."""

    glm: str = Field(description="The GLM that describes the runs. It may not use a model.")
    event: str = Field(description="The event of that GLM whose trials are estimated.")
    rois: OneOrMore[str] = Field([], description="The regions; by default every fixed ROI.")

    def event_in(self, glm: Glm) -> str:
        event = match_name(self.event, glm.events, f"event of {self.glm} called")
        if glm.model or glm.ppi or glm.events[event].modulators:
            raise InputError(
                f"a model, a seed or modulators of '{event}' would explain away what amplitudes "
                f"should hold. Name a GLM without them, in place of '{self.glm}'."
            )
        return event
