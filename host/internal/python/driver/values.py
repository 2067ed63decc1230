"""Turns a cell's values into JSON: its result, its calls' arguments and its state."""

import enum
import json
import math
import sys
from collections.abc import Collection, Iterator, Mapping

_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
_DECODER = json.JSONDecoder()
# These classes, by module, are written as their text. A module that has not been imported has no instances.
_TEXTUAL = (("decimal", "Decimal"), ("fractions", "Fraction"), ("uuid", "UUID"), ("pathlib", "PurePath"), ("datetime", "timedelta"))


def _refuse(value):
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def encode(value, otherwise=_refuse):
    """Returns value as JSON. otherwise is called for an object that has no JSON form."""
    text = _ENCODER.encode(_plain(value, set(), otherwise))
    if text.isascii():
        return text
    # UTF-8 cannot hold a surrogate. The way through UTF-16 joins a pair of them, and replaces a lone one.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _plain(value, inside, otherwise):
    """Returns value in the types of JSON. inside holds the ids of the containers that value is in."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, (bytes, bytearray, memoryview)):
        return _text_of(bytes(value))
    if id(value) in inside:
        raise ValueError("a circular value cannot be written as JSON")
    inside.add(id(value))
    try:
        if isinstance(value, enum.Enum):
            return _plain(value.value, inside, otherwise)
        if isinstance(value, Mapping):
            return _object(value.items(), inside, otherwise)
        if hasattr(type(value), "keys") and hasattr(type(value), "__getitem__"):
            return _object(_keyed(value), inside, otherwise)
        if isinstance(value, (Collection, Iterator)):
            return [_plain(item, inside, otherwise) for item in _ordered(value)]
        return _plain(_simpler(value, otherwise), inside, otherwise)
    finally:
        inside.remove(id(value))


def _text_of(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise TypeError("bytes that are not UTF-8 cannot be written as JSON; use base64 or hex()") from None


def _keyed(record):
    """Returns the members of something like a sqlite3.Row, which has keys but is not a Mapping."""
    if isinstance(record, getattr(sys.modules.get("sqlite3"), "Row", ())):
        return zip(record.keys(), record)  # A row looks a name up without regard to case, so it could give the wrong column.
    return ((key, record[key]) for key in record.keys())


def _object(items, inside, otherwise):
    members = {}
    for key, value in items:
        name = _plain(key, inside, otherwise)
        if not isinstance(name, str):
            name = _ENCODER.encode(name)
        if name in members:
            raise ValueError(f"two keys would both be written as {name!r}")
        members[name] = _plain(value, inside, otherwise)
    return members


def _ordered(items):
    """Sorts a set where that is possible, since its own order differs from one interpreter to the next."""
    try:
        return sorted(items) if isinstance(items, (set, frozenset)) else items
    except TypeError:
        return items


def _simpler(value, otherwise):
    """Returns a stand-in for an object that is not a container."""
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in sys.modules["dataclasses"].fields(value)}
    if hasattr(type(value), "isoformat"):
        return value.isoformat()
    if isinstance(value, Exception) or any(isinstance(value, getattr(sys.modules.get(m), name, ())) for m, name in _TEXTUAL):
        return str(value)
    return otherwise(value)


class State:
    """The session's state, as the text that the host has sent."""

    def __init__(self, text):
        self._text = text

    def load(self):
        return json.loads(self._text)

    def dump(self, value):
        """Returns value as JSON, or None if it is what was loaded.

        A member that is unchanged keeps its spelling. JavaScript writes some numbers in another way, and the host
        would take that for a change, which could conflict with another script's.
        """
        plain = _plain(value, set(), _refuse)
        if not isinstance(plain, dict):
            raise TypeError("it must be an object, so give other variables another name")
        spellings = dict(self._members())
        members = (_member(name, value) for name, value in plain.items())
        text = "{%s}" % ",".join(spellings.get(member, member) for member in members)
        return None if text == self._text else text

    def _members(self):
        """Yields each stored member as Python would write it, and as it is written."""
        start = 1
        while start < len(self._text) - 1:
            name, colon = _DECODER.raw_decode(self._text, start)
            value, end = _DECODER.raw_decode(self._text, colon + 1)
            yield _member(name, value), self._text[start:end]
            start = end + 1


def _member(name, value):
    return encode({name: value})[1:-1]
