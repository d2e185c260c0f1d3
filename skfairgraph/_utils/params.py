"""Rules for parameter values, and the one error message for a value that breaks them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Rule:
    """The values that a parameter may take. ``a | b`` allows those of either rule.

    Parameters
    ----------
    description : str
        The allowed values in words, which follow "must be" in the error message.
    accepts : callable
        Given a value, it returns whether that is allowed.

    Examples
    --------
    >>> from skfairgraph.base import Rule, one_of
    >>> (Rule("a function", callable) | one_of(None)).description
    'a function or None'
    """

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


Rules = Mapping[str, Rule]


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(low: int) -> Rule:
    """The rule for an integer of at least ``low``.

    Examples
    --------
    >>> from skfairgraph.base import integer
    >>> integer(1).accepts(2), integer(1).accepts(2.5)
    (True, False)
    """
    return Rule(
        f"an integer of at least {low}", lambda value: _is_number(value, Integral) and value >= low
    )


def real(low: float, high: float = math.inf, *, ends: str = "[]") -> Rule:
    """The rule for a finite number in an interval. A round bracket in ``ends`` leaves that end out.

    Examples
    --------
    >>> from skfairgraph.base import real
    >>> real(0, 1, ends="[)").accepts(1)
    False
    """
    left_out = [end for end, bracket in zip((low, high), ends, strict=True) if bracket in "()"]
    return Rule(
        f"a number in {ends[0]}{low}, {high}{')' if high == math.inf else ends[1]}",
        lambda value: (
            _is_number(value, Real)
            and math.isfinite(value)
            and low <= value <= high
            and value not in left_out
        ),
    )


def boolean() -> Rule:
    """The rule for True or False.

    Examples
    --------
    >>> from skfairgraph.base import boolean
    >>> boolean().accepts(False), boolean().accepts(0)
    (True, False)
    """
    return Rule("True or False", lambda value: isinstance(value, bool | np.bool_))


def one_of(*options: str | None) -> Rule:
    """The rule for one of some strings, or None.

    Examples
    --------
    >>> from skfairgraph.base import one_of
    >>> one_of("auto", None).description
    "'auto' or None"
    """
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: isinstance(value, str | None) and value in options,
    )


def instance(kind: type, description: str) -> Rule:
    """The rule for an instance of ``kind``."""
    return Rule(description, lambda value: isinstance(value, kind))


def having(*methods: str) -> Rule:
    """The rule for an object, and not a class, that has these methods."""
    return Rule(
        f"an estimator with {' and '.join(methods)}",
        lambda value: not isinstance(value, type) and all(hasattr(value, m) for m in methods),
    )


def list_of(rule: Rule) -> Rule:
    """The rule for a list or a tuple of at least one item, each of which keeps ``rule``."""
    return Rule(
        f"a non-empty list, each item {rule.description}",
        lambda value: (
            isinstance(value, list | tuple) and bool(value) and all(map(rule.accepts, value))
        ),
    )


NONE = one_of(None)
BOOLEAN = boolean()
POSITIVE = real(0, ends="()")
VERBOSE = BOOLEAN | integer(0)
N_JOBS = Rule("an integer", lambda value: _is_number(value, Integral)) | NONE
SEED = integer(0) | instance(np.random.RandomState, "a RandomState") | NONE


def check_values(owner: str, rules: Rules, values: Mapping[str, Any]) -> None:
    """Raise for the first of ``values`` that breaks its rule."""
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {rule.description}. "
                f"Got {values[name]!r}."
            )


def settings_of(kind: type[Settings], estimator: Any, **others: Any) -> Settings:
    """A dataclass whose fields are ``others``, or else the estimator's parameters of that name."""
    values = {**vars(estimator), **others}
    return kind(**{each.name: values[each.name] for each in fields(kind)})  # type: ignore[arg-type]
