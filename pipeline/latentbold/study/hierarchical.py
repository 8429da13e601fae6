"""Keys for hierarchical fits, joint likelihoods and held-out trials."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from latentbold.errors import InputError
from latentbold.study.section import AnyCase, OneOrMore, Section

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


def _named(given: Any) -> Any:
    terms: dict[Any, Any] = {}
    for item in given if isinstance(given, list) else [given]:
        terms |= item if isinstance(item, dict) else {str(item): str(item)}
    return terms


Terms = Annotated[dict[str, str], BeforeValidator(_named)]


class JointSignal(Section):
    """A regression of one signal on a model's variables."""

    terms: Terms = Field(
        min_length=1,
        description="What the response to each trial follows: a list of columns and latent "
        "variables, or a mapping from names to expressions over both.",
    )
    events: dict[str, Terms] = Field(
        {},
        description="For an ROI: terms on other events of the amplitudes' GLM, by event. Each "
        "trial of an event that is not listed may have any amplitude.",
    )
    offsets: dict[str, Annotated[float, Field(gt=0)]] = Field(
        {},
        description="Parameters that may differ in the learner that this signal follows, each "
        "with the prior SD of its offset.",
    )
    explain: Annotated[Literal["series", "amplitudes"], AnyCase] = Field(
        "series",
        description="For an ROI: its whitened series, or its single-trial amplitudes as some "
        "published analyses do. Amplitudes bias offsets, and take up neighbouring events.",
    )

    @property
    def explains_series(self) -> bool:
        return self.explain == "series"

    @property
    def named_terms(self) -> dict[str, tuple[str | None, str]]:
        """Each coefficient's event, or None for the signal's own, and its expression."""
        own = {name: (None, text) for name, text in self.terms.items()}
        return own | {
            f"{event}_{name}": (event, text)
            for event, terms in self.events.items()
            for name, text in terms.items()
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if taken := {"intercept", "noise"}.intersection(self.terms):
            raise InputError(f"every signal has its own '{min(taken)}'. Rename your term.")
        if len(self.named_terms) < sum(map(len, [self.terms, *self.events.values()])):
            raise InputError("a term has the name <event>_<term> of another event's. Rename one.")
        if len({event.casefold() for event in self.events}) < len(self.events):
            raise InputError("two `events` differ only in letter case. Keep one.")
        if self.events and not self.explains_series:
            raise InputError("amplitudes are those of one event. Remove `explain` or `events`.")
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
