"""Evaluates the CEL of a DeviceClass, if it only joins comparisons of the driver and of attributes with &&."""

import re

from hostfit.api.dra import DeviceClass, SliceDevice

_TEXT = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_COMPARISON = re.compile(
    rf"\s*device\.(?:driver|attributes\[(?P<domain>{_TEXT})\](?:\.(?P<field>\w+)|\[(?P<key>{_TEXT})\]))"
    rf"\s*(?P<operator>[=!]=)\s*(?P<value>{_TEXT}|true|false|-?\d+)\s*"
)


def selects(device_class: DeviceClass, driver: str, device: SliceDevice) -> bool | None:
    """None if that cannot be told."""
    return _all({_holds(one.cel.expression, driver, device) for one in device_class.spec.selectors})


def _all(results: set[bool | None]) -> bool | None:
    """One false result decides, even beside an unknown one."""
    return False if False in results else None if None in results else True


def _holds(expression: str, driver: str, device: SliceDevice) -> bool | None:
    # One false term makes the whole false only if each && is at the top, and no operator binds more loosely.
    outside_text = re.sub(_TEXT, lambda text: "?" if "&&" in text[0] else "", expression)
    if re.search(r"""\|\||[?'"]|//""", outside_text) or _nests(outside_text):
        return None
    return _all({_compares(term, driver, device) for term in expression.split("&&")})


def _nests(expression: str) -> bool:
    return any(sum(map(term.count, "([{")) != sum(map(term.count, ")]}")) for term in expression.split("&&"))


def _compares(term: str, driver: str, device: SliceDevice) -> bool | None:
    if not (parts := _COMPARISON.fullmatch(term)):
        return None
    found: dict[str, object] = {"string": driver}
    if parts["domain"]:
        domain, name = parts["domain"][1:-1], parts["field"] or parts["key"][1:-1]
        # An attribute without a domain is in the driver's.
        own = device.attributes.get(name, {}) if domain == driver else {}
        found = device.attributes.get(f"{domain}/{name}", own)
    text = parts["value"]
    wanted: tuple[str, object]
    if text[0] in "'\"":
        wanted = "string", text[1:-1]
    else:
        wanted = ("bool", text == "true") if text.isalpha() else ("int", int(text))
    return (found[wanted[0]] == wanted[1]) == (parts["operator"] == "==") if wanted[0] in found else None
