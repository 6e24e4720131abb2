"""Kubernetes quantities, such as 500m, 1.5Gi and 1e3, without rounding errors."""

import functools
import math
import re
from fractions import Fraction

Quantity = str | int | float

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_FORM = re.compile(
    r"([+-]?(?:[0-9]{1,64}\.?[0-9]{0,64}|\.[0-9]{1,64}))(?:[eE]([+-]?[0-9]{1,3})|([KMGTPE]i|[numkMGTPE]?))"
)


def parse_quantity(quantity: Quantity) -> Fraction:
    """The exact value. Anything that the API server would refuse raises ValueError."""
    match = _FORM.fullmatch(str(quantity).strip())
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity: write one such as 2, 500m, 64Mi or 1G")
    number, exponent, suffix = match.groups()
    if suffix in _BINARY:
        return Fraction(number) * int(_BINARY[suffix])
    return Fraction(number) * Fraction(10) ** (int(exponent) if exponent else _EXPONENTS[suffix])


@functools.lru_cache(maxsize=1024, typed=True)
def thousandths(quantity: Quantity) -> int:
    """The value times 1000, rounded up, which is what the API server stores of a pod's resources."""
    return math.ceil(parse_quantity(quantity) * 1000)


def format_bytes(amount: int) -> str:
    """For people: the largest binary unit, rounded down to two decimals."""
    for suffix, unit in reversed(_BINARY.items()):
        if amount >= unit:
            return f"{amount * 100 // unit / 100:g}{suffix}"
    return str(amount)
