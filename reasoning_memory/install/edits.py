"""The kinds of thing that we put in a client's file. Each can be added, and taken out again.

`remove` is also given the file as it was without us, to tell what was there before. Both raise
ValueError for a file that they cannot understand.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit

from reasoning_memory.install import jsonc

_SNIPPET = re.compile(
    r"<!-- reasoning-memory:start -->(?:(?!<!-- reasoning-memory:start).)*?"
    r"<!-- reasoning-memory:end -->(?:\r?\n)?",
    re.DOTALL,
)


@dataclass(frozen=True)
class Entry:
    """A JSON object of ours. Members that the user has added to it are kept."""

    path: tuple[str, ...]
    members: dict[str, Any]

    def add(self, text: str) -> str:
        text = text if text.strip() else "{}\n"
        lookup(jsonc.loads(text), self.path, dict)
        for name, value in self.members.items():
            text = jsonc.put(text, (*self.path, name), value)
        return text

    def remove(self, text: str, clean: str) -> str:
        earlier = lookup(_loads(clean), self.path, dict)
        if earlier is not None and lookup(_loads(text), self.path, dict) is not None:
            return jsonc.put(text, self.path, earlier)
        return _prune(text, self.path, clean, even_if_full=True)


@dataclass(frozen=True)
class Default:
    """A top-level JSON member that the file needs, unless it has one."""

    name: str
    value: object

    def add(self, text: str) -> str:
        text = text if text.strip() else "{}\n"
        has_it = self.name in (lookup(jsonc.loads(text), (), dict) or {})
        return text if has_it else jsonc.put(text, (self.name,), self.value)

    def remove(self, text: str, clean: str) -> str:
        is_alone = _loads(text) == {self.name: self.value} and self.name not in _loads(clean)
        return jsonc.delete(text, (self.name,)) if is_alone else text


@dataclass(frozen=True)
class Items:
    """Our items in a JSON list, among other people's. With no items, ours are taken out."""

    path: tuple[str, ...]
    items: Sequence[object]
    is_ours: Callable[[Any], bool]

    def add(self, text: str) -> str:
        ours = [item for _, item in self._ours(text)]
        if ours == list(self.items):
            return text
        if not self.items:
            return self.remove(text, "")
        text = self._without(text if text.strip() else "{}\n", [])
        count = len(lookup(jsonc.loads(text), self.path, list) or ())
        for index, item in enumerate(self.items, count):
            text = jsonc.put(text, (*self.path, index), item)
        return text

    def remove(self, text: str, clean: str) -> str:
        if not self._ours(text):
            return text
        return _prune(
            self._without(text, [item for _, item in self._ours(clean)]), self.path, clean
        )

    def is_in(self, text: str) -> bool:
        return bool(self._ours(text))

    def _without(self, text: str, kept: Sequence[object]) -> str:
        for place, item in reversed(self._ours(text)):
            if item not in kept:
                text = jsonc.delete(text, place)
        return text

    def _ours(self, text: str) -> list[tuple[jsonc.Path, Any]]:
        """Where a user has put a hook of their own into our group, only our handler is ours."""
        found: list[tuple[jsonc.Path, Any]] = []
        for index, item in enumerate(lookup(_loads(text), self.path, list) or ()):
            handlers = item.get("hooks") if isinstance(item, dict) else None
            if not isinstance(handlers, list):
                handlers = [item]
            if handlers and all(map(self.is_ours, handlers)):
                found.append(((*self.path, index), item))
            else:
                for number, handler in enumerate(handlers):
                    if self.is_ours(handler):
                        found.append(((*self.path, index, "hooks", number), handler))
        return found


@dataclass(frozen=True)
class TomlTable:
    parent: str
    name: str
    members: dict[str, Any]

    def add(self, text: str) -> str:
        document = tomlkit.parse(text)
        if lookup(document, (self.parent, self.name), dict) is not None:
            table = document[self.parent][self.name]
            table.update({k: v for k, v in self.members.items() if table.get(k) != v})
            return _with_newlines_of(text, tomlkit.dumps(document))
        addition = tomlkit.dumps({self.parent: {self.name: self.members}})
        appended = _append(text, addition)
        if not isinstance(document.get(self.parent), tomlkit.items.InlineTable):
            tomlkit.parse(appended)
            return appended
        document[self.parent][self.name] = self.members
        return tomlkit.dumps(document)

    def remove(self, text: str, clean: str) -> str:
        document, path = tomlkit.parse(text), (self.parent, self.name)
        if lookup(document, path, dict) is None:
            return text
        table = document[self.parent][self.name]
        if (earlier := lookup(tomlkit.parse(clean), path, dict)) is not None:
            for name in self.members.keys() - earlier.keys():
                table.pop(name, None)
            table.update({name: earlier[name] for name in self.members.keys() & earlier.keys()})
            return _with_newlines_of(text, tomlkit.dumps(document))
        # tomlkit counts the comments above the next table as part of this one.
        last_lines = table.as_string() if isinstance(table, tomlkit.items.Table) else ""
        remarks = re.search(r"(?:^[ \t]*(?:#.*)?\r?\n)*\Z", last_lines, re.MULTILINE)
        if remarks and "#" in remarks[0] and (start := text.find(last_lines)) >= 0:
            header = text.rfind("\n", 0, start - 1) + 1
            return text[:header] + remarks[0].lstrip("\r\n") + text[start + len(last_lines) :]
        del document[self.parent][self.name]
        return tomlkit.dumps(document)


@dataclass(frozen=True)
class Snippet:
    """Our block in a file of instructions, between its markers."""

    block: str
    front_matter: str = ""  # for a file that is all ours

    def add(self, text: str) -> str:
        if _SNIPPET.search(text):
            return _SNIPPET.sub(lambda _: _with_newlines_of(text, self.block), text, count=1)
        return _append(text or self.front_matter, self.block)

    def remove(self, text: str, clean: str) -> str:
        if not (found := _SNIPPET.search(text)):
            return text
        if earlier := _SNIPPET.search(clean):
            return text[: found.start()] + earlier[0] + text[found.end() :]
        before = re.sub(r"(?<=\n)\r?\n\Z", "", text[: found.start()])
        rest = before + text[found.end() :]
        return "" if rest == self.front_matter else rest


Edit = Entry | Default | Items | TomlTable | Snippet


def without_snippet(text: str) -> str:
    return _SNIPPET.sub("", text)


def lookup(document: Any, path: Sequence[str], kind: Any) -> Any:
    """The value at a path, or None. Anything of the wrong kind on the way is a fault."""
    for depth in range(len(path) + 1):
        wanted: Any = kind if depth == len(path) else dict
        if not isinstance(document, wanted):
            where = f"`{'.'.join(path[:depth])}`" if depth else "its top level"
            raise ValueError(f"{where} is not {'a list' if wanted is list else 'an object'}")
        if depth < len(path):
            if path[depth] not in document:
                return None
            document = document[path[depth]]
    return document


def _loads(text: str) -> Any:
    return jsonc.loads(text) if text.strip() else {}


def _prune(text: str, path: tuple[str, ...], clean: str, *, even_if_full: bool = False) -> str:
    """Delete the container at a path, and those around it, if they are empty and we made them."""
    for end in range(len(path), 0, -1):
        value = lookup(_loads(text), path[:end], object)
        is_ours = lookup(_loads(clean), path[:end], object) is None
        if value is None or not is_ours or (value and not (even_if_full and end == len(path))):
            break
        text = jsonc.delete(text, path[:end])
    return text


def _append(text: str, block: str) -> str:
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return text + _with_newlines_of(text, gap + block)


def _with_newlines_of(original: str, text: str) -> str:
    return re.sub(r"(?<!\r)\n", "\r\n", text) if "\r\n" in original else text
