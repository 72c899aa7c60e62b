"""Python's values as the library takes them.

The library judges what they mean. Checked here is only what ctypes would pass on wrongly without a
word: a text cut short at a NUL, or an integer wrapped round.
"""

from __future__ import annotations

import itertools
import math
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from ctypes import Array, c_char_p, c_uint32
from typing import Any, SupportsFloat, Union

from . import _native
from .exceptions import InvalidError

Resources = Mapping[str, float]
Selector = Mapping[str, str]
Word = Union[str, bytes, "os.PathLike[str]"]

INT32_MAX = 2**31 - 1
LARGEST_INT64 = 2**62  # with room for a float to round up
STRATEGIES = {
    "PACK": _native.PACK,
    "SPREAD": _native.SPREAD,
    "STRICT_PACK": _native.STRICT_PACK,
    "STRICT_SPREAD": _native.STRICT_SPREAD,
}
ON_LOSS = {"keep": _native.ON_LOSS_KEEP, "yield": _native.ON_LOSS_YIELD}


def refuse(what: str, wanted: str, value: object) -> InvalidError:
    return InvalidError(f"{what} must be {wanted}, not {value!r:.80}")


def text(value: str, what: str) -> bytes:
    if not isinstance(value, str) or "\0" in value:
        raise refuse(what, "a str without NUL", value)
    try:
        return value.encode()
    except UnicodeEncodeError:
        raise refuse(what, "valid Unicode", value) from None


def word(value: Word, what: str) -> bytes:
    """A path, an argument or a variable, which need not be UTF-8."""
    if not isinstance(value, (str, bytes, os.PathLike)) or b"\0" in os.fsencode(value):
        raise refuse(what, "a str or path without NUL", value)
    return os.fsencode(value)


def bare_name(name: bytes, what: str) -> bytes:
    if not name or b"=" in name:
        raise refuse(what, "a name without '='", os.fsdecode(name))
    return name


def assignment(name: bytes, value: bytes, what: str) -> bytes:
    return bare_name(name, what) + b"=" + value


def texts(values: Sequence[bytes]) -> Array[c_char_p]:
    return (c_char_p * (len(values) + 1))(*values)


def integer(value: int, what: str, least: int = 0, most: int = INT32_MAX) -> int:
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise refuse(what, f"a whole number from {least} to {most}", value)
    return operator.index(value)


def indices(values: Iterable[int], what: str = "a bundle index") -> Array[c_uint32]:
    checked = [integer(value, what) for value in values]
    return (c_uint32 * len(checked))(*checked)


def seconds(value: float | None, what: str = "a timeout") -> float:
    """None is for ever. Negative is no time, since it is what is left of a deadline that passed."""
    if value is None:
        return math.inf
    if not hasattr(value, "__float__") or math.isnan(value):
        raise refuse(what, "a number of seconds or None", value)
    return max(float(value), 0.0)


def milliseconds(value: float | None, what: str = "a timeout") -> int:
    checked = seconds(value, what)
    return _native.FOREVER if checked == math.inf else math.ceil(min(checked * 1000, LARGEST_INT64))


def spec_milliseconds(value: float | None, what: str) -> int:
    """In a spec zero gives the default, so no time at all is a millisecond."""
    return 0 if value is None else milliseconds(value, what) or 1


def limit_milliseconds(value: float | None, what: str) -> int:
    if seconds(value, what) == 0:
        raise refuse(what, "above zero, or None for no limit", value)
    return max(spec_milliseconds(value, what), 0)


def choice(value: str | None, what: str, choices: Mapping[str, int]) -> int:
    """None gives zero, the library's default."""
    if value is None:
        return 0
    for name, constant in choices.items():
        if isinstance(value, str) and value.lower() == name.lower():
            return constant
    raise refuse(what, f"one of {', '.join(choices)}", value)


def detached(lifetime: str | None) -> bool:
    if lifetime not in (None, "detached"):
        raise refuse("lifetime", "None or 'detached'", lifetime)
    return lifetime is not None


def pairs(value: Mapping[str, Any], what: str) -> Iterable[tuple[str, Any]]:
    if not hasattr(value, "items"):
        raise refuse(what, "a dict", value)
    return value.items()


def amount(name: str, value: SupportsFloat) -> float:
    try:
        if hasattr(value, "__float__") and not isinstance(value, bool):
            return float(value)
    except OverflowError:
        return math.inf
    raise refuse(f"the amount of {name!r:.80}", "a number", value)


def resources(amounts: Iterable[tuple[str, float]]) -> Array[_native.Resource]:
    items = [
        _native.Resource(text(name, "a resource's name"), amount(name, value))
        for name, value in amounts
    ]
    return (_native.Resource * (len(items) + 1))(*items)


def selectors(selector: Selector | None) -> Array[c_char_p] | None:
    if selector is None:
        return None
    return texts(
        [
            assignment(text(key, "a label"), text(value, "a selector's value"), "a label")
            for key, value in pairs(selector, "a label selector")
        ]
    )


def bundles(
    shapes: Sequence[Resources], selector_of_each: Sequence[Selector] | None
) -> Array[_native.Bundles]:
    if not isinstance(shapes, (list, tuple)):
        raise refuse("bundles", "a list of dicts, such as [{'CPU': 1}]", shapes)
    if selector_of_each and (
        not isinstance(selector_of_each, (list, tuple)) or len(selector_of_each) != len(shapes)
    ):
        wanted = f"a list with a dict for each of the {len(shapes)} bundles"
        raise refuse("bundle_label_selector", wanted, selector_of_each)
    equal_neighbours = itertools.groupby(itertools.zip_longest(shapes, selector_of_each or ()))
    runs = [
        _native.Bundles(len(list(run)), resources(pairs(shape, "a bundle")), selectors(selector))
        for (shape, selector), run in equal_neighbours
    ]
    return (_native.Bundles * len(runs))(*runs)


def policy(
    strategy: str | None,
    label_selector: Selector | None,
    same: str | None,
    priority: int,
    preemptible: bool,
    on_loss: str | None,
) -> _native.Policy:
    return _native.Policy(
        choice(strategy, "strategy", STRATEGIES),
        selectors(label_selector),
        None if same is None else text(same, "same"),
        integer(priority, "priority", least=-INT32_MAX),
        preemptible,
        choice(on_loss, "on_loss", ON_LOSS),
    )
