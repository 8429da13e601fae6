"""What is wrong with a section's keys, in words that a user can act on."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from latentbold.errors import InputError, shortened

Keys = TypeVar("Keys", bound=BaseModel)
EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "string": "one piece of text; put it in quotes if it holds [ ] { } or a colon",
    "list": "a list such as [a, b]",
    "tuple": "a list such as [a, b]",
    "dict": "a set of `key: value` lines",
    "model": "a set of `key: value` lines",
}


def validated(section: type[Keys], given: Any, *, prefix: str = "", context: Any = None) -> Keys:
    """The section, or an InputError with a line for each problem, which starts with `prefix`."""
    try:
        return section.model_validate(given, context=context)
    except ValidationError as error:
        problems = dict.fromkeys(map(_sentence, error.errors()))
        raise InputError("\n".join(prefix + problem for problem in problems)) from None


def _sentence(problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    kind, given = problem["type"], shortened(repr(problem["input"]))
    if kind == "value_error":
        message = str(problem["ctx"]["error"])
        return f"{key}: {message}" if key else message
    if kind == "missing":
        return f"{key} is missing. Add it."
    if expected := EXPECTED.get(kind.partition("_")[0]):
        return f"{key} is {given}, but must be {expected}."
    return f"{key} is {given}, but {problem['msg'].removeprefix('Input ').lower()}."
