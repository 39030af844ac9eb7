"""Recovers arguments that a model wrote, with their tool-call markup, inside an earlier one."""

import json
import re
from collections.abc import Callable
from typing import Any

from reasoning_memory.errors import InvalidInput

_NAMESPACE = r"(?:\w{1,20}:)?"
_OPENER = re.compile(
    rf"<{_NAMESPACE}parameter(?: name=|=)[\"']?(?P<named>\w{{1,40}})[\"']?>"
    r"|<arg_key>(?P<keyed>\w{1,40})</arg_key>\s{,9}<arg_value>"
    r"|<(?P<bare>\w{1,40})>"
)
_WRAPPERS = "parameter|arg_value|invoke|function|function_calls|tool_call"
_JSON_TAIL = re.compile(r"\",\s{,9}(?=\"\w{1,40}\"\s?:)")


def unswallow(
    name: str, text: str, is_argument: Callable[[str], bool]
) -> tuple[str, dict[str, Any]]:
    """An argument's own text, and the later arguments that it held. Honest markup stays."""
    end = _end_of_value(name, text, is_argument)
    if end is None:
        return _from_json(text, is_argument)

    found: dict[str, Any] = {}
    rest = _without_closers(name, text[end:])
    while rest:
        opener = _OPENER.match(rest)
        if not opener or not is_argument(later := opener[opener.lastgroup or 0]) or later in found:
            raise InvalidInput(
                f"`{name}` holds tool-call markup, so the call arrived mangled. Send it again, "
                "each argument by itself. To quote such markup, put it in backticks."
            )
        rest = rest[opener.end() :]
        length = _end_of_value(later, rest, is_argument)
        found[later] = rest[:length].strip()
        rest = "" if length is None else _without_closers(later, rest[length:])
    return text[:end].rstrip(), found


def _end_of_value(name: str, text: str, is_argument: Callable[[str], bool]) -> int | None:
    """Where a tag closes that the text never opened, or another argument begins."""
    if "<" not in text:
        return None
    tags = re.compile(
        rf"```.*?```|`[^`\n]{{,300}}`|<(/?){_NAMESPACE}({_WRAPPERS}|{name})\b[^<>]{{,99}}>", re.S
    )
    opened: set[str] = set()
    for tag in tags.finditer(text):
        if tag[1] and tag[2] not in opened:
            following = _without_closers(name, text[tag.start() : tag.end() + 400])
            is_prose = text[tag.start() - 1 : tag.start()] == " "  # "added the missing </action>"
            named = re.match(r"(\w{1,40})[:=]", following)
            if _OPENER.match(following) or (
                not is_prose and (not following or (named and is_argument(named[1])))
            ):
                return tag.start()
        elif tag[2] and not tag[1]:
            opener = _OPENER.match(tag[0])
            is_prose = text[tag.start() - 1 : tag.start()] == " " or "parameter" in opened
            if not is_prose and opener and opener["named"] and is_argument(opener["named"]):
                return tag.start()
            opened.add(tag[2])
    # With no closing tag at all: plain text, and then only elements that are named as arguments.
    start = text.find("<")
    elements = re.fullmatch(r"(?:<(\w{1,40})>[^<]*+</\1>\s*+)++", text[start:])
    is_swallowed = elements and text[start - 1 : start] == "\n" and text[:start].strip()
    names = re.findall(r"<(\w+)>", text[start:]) if is_swallowed else []
    return start if names and name not in names and all(map(is_argument, names)) else None


def _without_closers(name: str, text: str) -> str:
    return re.sub(rf"^(?:\s*+</{_NAMESPACE}(?:{_WRAPPERS}|{name})>)*+\s*+", "", text)


def _from_json(text: str, is_argument: Callable[[str], bool]) -> tuple[str, dict[str, Any]]:
    """The same fault in JSON: `the text", "tags": ["db"]}`."""
    tail = _JSON_TAIL.search(text)
    before = text[: tail.start()] if tail else ""
    if not tail or before.count("{") > before.count("}") or before.count('"') % 2:
        return text, {}
    for ending in ("", "}", '"}'):
        try:
            found = json.loads("{" + text[tail.end() :] + ending)
        except (ValueError, RecursionError):
            continue
        if all(map(is_argument, found)):
            return text[: tail.start()], found
    return text, {}
