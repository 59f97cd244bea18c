"""This side of the formats in src/packed.rs."""

import struct
from collections.abc import Callable, Collection
from numbers import Integral

_ONE = struct.Struct(">i").unpack_from
_TWO = struct.Struct(">ii").unpack_from


def pack_contacts(contacts: Collection[object]) -> bytes:
    """Takes a list, an array or a data frame's column, whatever its cells hold."""
    # The bindings go through the contacts twice, which would find a generator empty.
    is_table = getattr(contacts, "ndim", 1) != 1
    if is_table or isinstance(contacts, str | bytes) or not isinstance(contacts, Collection):
        raise TypeError(f"contacts must be a list or one column, not {type(contacts).__name__}")
    texts = [entry if isinstance(entry, str) else _text(entry) for entry in contacts]
    # A lone surrogate passes as bytes that are not UTF-8, and its entry is skipped.
    return b"\xff".join([text.encode("utf-8", "surrogatepass") for text in texts] + [b""])


def unpack_matches[Match](packed: bytes, match: Callable[..., Match]) -> list[Match]:
    matches, at = [], 4
    for _ in range(_ONE(packed)[0]):
        index, count = _TWO(packed, at)
        labels, at = [], at + 8
        for _ in range(count):
            start = at + 4
            at = start + _ONE(packed, at)[0]
            labels.append(packed[start:at].decode())
        matches.append(match(index=index, labels=labels))
    return matches


def _text(entry: object) -> str:
    """Whole numbers are their digits. Anything else, such as None or NaN, is skipped as empty."""
    return str(entry) if isinstance(entry, Integral) else ""
