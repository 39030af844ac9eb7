"""The state of the store as a whole, and the work that keeps its index complete."""

from collections.abc import Callable

from sqlmodel import col, func, select

from reasoning_memory import __version__
from reasoning_memory.core import indexing, projects
from reasoning_memory.core.call import Call
from reasoning_memory.core.contract.requests import Nothing
from reasoning_memory.core.contract.results import ModelStatus, Reindexed, Status
from reasoning_memory.core.curation import proposals, review
from reasoning_memory.recall.analysis import is_english
from reasoning_memory.recall.embedding import models
from reasoning_memory.store import index, purging
from reasoning_memory.store.tables import Memory, Project, Session

_LANGUAGE_SAMPLE = 200


def status(call: Call, _: Nothing) -> Status:
    place, call.everywhere = projects.locate(call, None), True
    model = model_status(call)
    is_purged = purging.finish(call.db)
    with call.db.read() as tx:
        memories = tx.exec(
            select(Memory.status, func.count()).where(call.sees(Memory)).group_by(Memory.status)
        ).all()
        sessions = tx.exec(
            select(Session.status, func.count()).where(call.sees(Session)).group_by(Session.status)
        ).all()
        oldest, newest = tx.exec(
            select(func.min(Memory.created_at), func.max(Memory.created_at)).where(
                call.sees(Memory)
            )
        ).one()
        # Ids are random, so the first by id are a fair sample.
        sample = (
            select(Memory.summary, Memory.context).order_by(col(Memory.id)).limit(_LANGUAGE_SAMPLE)
        )
        english = [is_english(f"{summary}\n{context}") for summary, context in tx.exec(sample)]

        embedder = call.searcher.embedder
        if embedder and embedder.source.english_only and sum(english) < len(english) / 2:
            call.warn(
                "Most memories are not in English. Set REASONING_MEMORY_MODEL=multilingual "
                "to search them by meaning."
            )
        return Status(
            version=__version__,
            store="the server's" if call.grant else call.db.location,
            store_bytes=call.db.path.stat().st_size if call.db.path and not call.grant else None,
            project=projects.to_search(call, tx, place)[1] or "any",
            projects=sum(map(call.reaches, tx.exec(select(Project.id)))),
            memories=dict(memories),
            sessions=dict(sessions),
            oldest_memory_at=oldest,
            newest_memory_at=newest,
            awaiting_confirmation=proposals.count(call, tx, None),
            prune_candidates=len(review.prunable(call, tx, None)),
            purge=None if is_purged else "pending",
            model=model,
        )


def reindex(call: Call, rebuild: bool, progress: Callable[[int, int], None] | None) -> Reindexed:
    if rebuild:
        with call.write() as tx:
            indexing.rebuild(tx)
    embedded = 0
    if embedder := call.searcher.embedder:
        embedder.load(progress=bool(progress))
        embedded = embedder.drain(progress)
    return Reindexed(embedded=embedded, model=model_status(call))


def model_status(call: Call) -> ModelStatus:
    if not (embedder := call.searcher.embedder):
        return ModelStatus(name=models.NONE, state="off", pending=0)
    identity = embedder.source.identity(call.settings.model_dir)
    if embedder.loaded:
        pending = len(embedder.pending())
    else:
        with call.db.read() as tx:
            pending = index.count_pending(tx, identity)
    return ModelStatus(
        name=embedder.source.name, state=embedder.state, problem=embedder.problem, pending=pending
    )
