"""Keys for logistic regressions of choices, such as the weights of past rewards."""

from typing import Self

from pydantic import Field, model_validator

from latentbold.errors import InputError
from latentbold.study.section import OneOrMore, Section

MOST_LAGS = 50


class ChoiceRegression(Section):
    """Fitted to each participant; the weights are then tested across participants."""

    response: str = Field(description="A column or expression that is 0 or 1.")
    predictors: dict[str, str] = Field(
        {}, description="By name, expressions over the same trial. They keep their units."
    )
    history: dict[str, str] = Field(
        {},
        description="By name, expressions whose values on earlier trials each get a weight. Code "
        "them about 0, which stands in for a missing value.",
    )
    lags: int = Field(8, ge=1, le=MOST_LAGS, description="How many trials back `history` reaches.")
    trials: str | None = Field(
        None, description="The rows that count as trials. Default: as in `behaviour.trials`."
    )
    where: str | None = Field(
        None, description="The trials to explain; the others are only history. Default: all."
    )
    by: OneOrMore[str] = Field([], description="One regression for each level of these columns.")
    reset: OneOrMore[str] = Field(
        [], description="Columns, such as a task. History does not reach across a change in one."
    )
    model: str | None = Field(None, description="The model whose latent variables become columns.")

    @model_validator(mode="after")
    def _has_terms(self) -> Self:
        if not (self.predictors or self.history):
            raise InputError("there is nothing to regress on. Add `predictors` or `history`.")
        if twice := self.predictors.keys() & {*self.history, "intercept"}:
            raise InputError(f"two terms are named '{min(twice)}'. Rename the predictor.")
        return self

    @property
    def expressions(self) -> list[str | None]:
        terms = [*self.predictors.values(), *self.history.values()]
        return [self.response, self.trials, self.where, *terms, *self.by, *self.reset]
