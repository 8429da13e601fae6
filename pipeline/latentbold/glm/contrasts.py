"""Contrasts as linear expressions of regressors' names."""

import ast
import re
from collections.abc import Iterable

from latentbold.errors import InputError
from latentbold.glm.regressor import identifier
from latentbold.tables import NUMBER

TOKEN = re.compile(rf"`(?P<quoted>[^`]*)`|(?:{NUMBER.pattern})(?![\w.])|(?P<word>\w+)")
CONSTANT = ""


def parse_contrast(expression: str) -> dict[str, float]:
    """The weight of each regressor, by its name as typed."""
    names: dict[str, int] = {}

    def placeholder(token: re.Match[str]) -> str:
        # Regressors such as 2back and `in` are not Python names.
        if (name := token["quoted"] or token["word"]) is None:
            return token[0]
        name = identifier(name) if token["quoted"] else name
        return f"r{names.setdefault(name, len(names))}"

    source = TOKEN.sub(placeholder, expression.replace("−", "-"))
    try:
        terms = _terms(ast.parse(f"({source})", mode="eval").body)
        if terms.pop(CONSTANT, 0):
            raise SyntaxError
    except (SyntaxError, ZeroDivisionError, RecursionError):
        raise InputError(
            f"'{expression}' is not a weighted sum of regressors. Write it like (a + b)/2 - c."
        ) from None
    weights = {list(names)[int(key[1:])]: weight for key, weight in terms.items() if weight}
    if not weights:
        raise InputError(f"'{expression}' gives every regressor a weight of zero.")
    return weights


def respelt(weights: dict[str, float], regressors: Iterable[str]) -> dict[str, float]:
    """The same weights, in the letter case of those regressors that exist."""
    spelling = {name.casefold(): name for name in regressors}
    merged: dict[str, float] = {}
    for typed, weight in weights.items():
        name = spelling.get(typed.casefold(), typed)
        merged[name] = merged.get(name, 0) + weight
    return merged


def _terms(node: ast.expr) -> dict[str, float]:
    match node:
        case ast.Name(id=name):
            return {name: 1.0}
        case ast.Constant(value=int(number) | float(number)):
            return {CONSTANT: float(number)}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _times(_terms(operand), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=op, right=right):
            a, b = _terms(left), _terms(right)
            if isinstance(op, ast.Add | ast.Sub):
                b = _times(b, -1 if isinstance(op, ast.Sub) else 1)
                return {name: a.get(name, 0) + b.get(name, 0) for name in a | b}
            if isinstance(op, ast.Mult) and set(a) == {CONSTANT}:
                return _times(b, a[CONSTANT])
            if isinstance(op, ast.Mult | ast.Div) and set(b) == {CONSTANT}:
                return _times(a, b[CONSTANT] if isinstance(op, ast.Mult) else 1 / b[CONSTANT])
    raise SyntaxError


def _times(terms: dict[str, float], factor: float) -> dict[str, float]:
    return {name: weight * factor for name, weight in terms.items()}
