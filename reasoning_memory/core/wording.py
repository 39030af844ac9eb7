"""A memory's text and labels: their limits, their identity, and the revisions that keep them."""

import hashlib
import unicodedata
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from reasoning_memory.core.call import Call
from reasoning_memory.core.contract.categories import categorise
from reasoning_memory.core.contract.fields import MAX_HEADLINE
from reasoning_memory.errors import InvalidInput
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.tables import Memory, Revision

DEFAULT_CATEGORY = "finding"
EARLIER_CONCLUSION = "Earlier conclusion: "  # opens the step that keeps a replaced one
FIELDS = {"summary", "context", "category", "tags"}


def split_headline(call: Call, name: str, headline: str, context: str) -> tuple[str, str]:
    """Move what is over the limit of a title or summary to the front of its context."""
    headline = headline.strip()
    if len(headline) <= MAX_HEADLINE:
        return headline, context
    call.warn(f"The {name} was over {MAX_HEADLINE:,} characters; the rest moved to the context.")
    ends = (headline.rfind(mark, MAX_HEADLINE // 2, MAX_HEADLINE) + 1 for mark in (". ", "\n", " "))
    end = next(filter(None, ends), MAX_HEADLINE)
    return headline[:end].rstrip(), f"{headline[end:].lstrip()}\n\n{context}".rstrip()


def reword(call: Call, tx: Transaction, memory: Memory, **changes: Any) -> None:
    earlier = {name: getattr(memory, name) for name in FIELDS}
    if earlier | changes != earlier:
        now = max(call.now, memory.worded_at + timedelta(microseconds=1))  # it identifies a wording
        tx.add(
            Revision(
                memory_id=memory.id,
                number=memory.revision,
                token=memory.token,
                worded_at=memory.worded_at,
                replaced_at=now,
                **earlier,
            )
        )
        memory.sqlmodel_update(changes)
        memory.fingerprint = fingerprint(memory.summary)
        memory.token = tx.token
        memory.revision += 1
        memory.worded_at = memory.updated_at = now


def require_revision(memory: Memory, revision: int | None) -> None:
    if revision not in (None, memory.revision):
        raise InvalidInput(
            f"{memory.id} was edited meanwhile, to revision {memory.revision}. Read it again."
        )


def labels(name: str | None, tags: list[str]) -> tuple[str, list[str]]:
    category, kept_name = categorise(name or DEFAULT_CATEGORY)
    return category, distinct([*tags, kept_name] if kept_name else tags)


def lenient_labels(name: str, tags: list[str]) -> tuple[str, list[str]]:
    """For files, where nobody is at hand to mend it: an unknown category becomes a tag."""
    try:
        return labels(name, tags)
    except InvalidInput:
        return labels(None, [*tags, name[:100]])


def distinct(tags: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for tag in tags:
        first.setdefault(tag.casefold(), tag)
    return list(first.values())


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def fingerprint(summary: str) -> str:
    return hashlib.sha256(plain(summary).encode()).hexdigest()[:32]
