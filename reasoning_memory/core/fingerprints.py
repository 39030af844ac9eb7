"""Knows a piece of code again by its digest, however it is laid out. Pure functions over text."""

import hashlib
import re
import zlib
from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

Lines = tuple[int, int]  # the first and the last, from 1

_LAYOUT = str.maketrans("'", '"', " \t\r\f\v,;\\\ufeff")  # what formatters add, drop and swap
_OPENING = 24  # characters whose checksum spares most places a digest
_DECLARES = (
    r"(?:def|class|function\*?|func(?: \([^)]*\))?|fn|fun|sub|struct|enum|interface|trait|type"
    r"|module|object|record|const|let|var|val|static|#define|table)"
)
_CLOSER = re.compile(r"[)\]}{]|(?:end|fi|done|where)\b")


class Fingerprint(NamedTuple):
    digest: str
    length: int
    opening: int
    copies: int  # in its file: losing one of several is a change, not a move

    def __str__(self) -> str:
        return ":".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Fingerprint":
        digest, length, opening, copies = text.split(":")
        return cls(digest, int(length), int(opening), int(copies))


class Code:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        bare = text.translate(_LAYOUT).split("\n")
        self._bare = "".join(bare)
        self._starts = [0, *accumulate(map(len, bare))]

    def trimmed(self, lines: Lines) -> Lines | None:
        """Without blank lines at the ends. None if nothing is left."""
        first, last = lines[0], min(lines[1], len(self.lines))
        filled = [n for n in range(first, last + 1) if self._starts[n] > self._starts[n - 1]]
        return (filled[0], filled[-1]) if filled else None

    def fingerprint(self, lines: Lines | None = None) -> Fingerprint:
        bare = (
            self._bare[self._starts[lines[0] - 1] : self._starts[lines[1]]] if lines else self._bare
        )
        alone = Fingerprint(_digest(bare), len(bare), zlib.crc32(bare[:_OPENING].encode()), 1)
        return alone._replace(copies=len(self.places_of(alone))) if lines else alone

    def places_of(self, wanted: Fingerprint) -> list[Lines]:
        places, opening = [], min(wanted.length, _OPENING)
        for number, start in enumerate(self._starts[:-1], 1):
            if self._starts[number] == start:
                continue
            if zlib.crc32(self._bare[start : start + opening].encode()) == wanted.opening:
                end = start + wanted.length
                last = bisect_left(self._starts, end)
                ends_a_line = self._starts[last : last + 1] == [end]
                if ends_a_line and _digest(self._bare[start:end]) == wanted.digest:
                    places.append((number, last))
        return places

    def definition(self, symbol: str) -> Lines | None:
        """Of `name` or `Class.name`, going by common keywords and by indentation."""
        *outer, name = re.split(r"\.|::|#", symbol.removesuffix("()"))
        within = (self.definition(".".join(outer)) if outer else None) or (1, len(self.lines))
        word = re.escape(name)
        for pattern in (
            rf"(?i:(?<![\w.]){_DECLARES}) (?:self\.)?{word}\b",
            rf"^\s*(?!return |await |new |if |else )(?:[\w<>\[\],*&:?]+ +)*"
            rf"[*&]*(?:\w+::)?{word}\s*\([^;]*$",
            rf"^\s*[\"']?{word}[\"']?\s*[:=](?!=)",
        ):
            for number in range(within[0], within[1] + 1):
                line = self.lines[number - 1][:300]
                is_comment = line.lstrip().startswith(("# ", "//", "* ", "/*"))
                if name in line and not is_comment and re.search(pattern, line):
                    return self._block(number)
        return None

    def _block(self, first: int) -> Lines:
        depth, last, in_text = _indent(self.lines[first - 1]), first, False
        for number, line in enumerate(self.lines[first:], first + 1):
            in_text ^= self.lines[number - 2].count('"""') % 2 == 1
            if not line.strip():
                continue
            closes = _indent(line) == depth and _CLOSER.match(line.lstrip())
            if not (in_text or _indent(line) > depth or closes):
                break
            last = number
        return first, last


def _digest(bare: str) -> str:
    return hashlib.sha256(bare.encode()).hexdigest()[:24]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
