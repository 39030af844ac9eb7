"""Time and memory over stdio, beside a bare server and a peer. docs/benchmarks.md has the method.

python -m tests.benchmarks.speed DATA WORK [--peer PATH/TO/memory] [PART ...]
"""

import argparse
import gzip
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from statistics import median

import anyio
import httpx2
import numpy as np
import psutil

from reasoning_memory import ReasoningMemory, Settings
from reasoning_memory.evaluation import sets
from reasoning_memory.recall.embedding import models
from reasoning_memory.recall.embedding.encoder import unit
from tests.benchmarks import peer
from tests.harness import COMMAND, cli, git, page_server, repository, spawn

BARE = (sys.executable, str(Path(__file__).with_name("bare_server.py")))
PROJECT = "scale"
ROUNDS = 200
PAUSE = 0.1  # seconds between calls, so that no server's background work lands on another's call


class Timings(defaultdict):
    def __init__(self):
        super().__init__(list)

    async def take(self, label, call):
        start = time.perf_counter()
        result = await call
        self[label].append((time.perf_counter() - start) * 1000)
        await anyio.sleep(PAUSE)
        return result

    def show(self, *ratios):
        points = {label: np.percentile(times, [50, 95]) for label, times in self.items()}
        for label, (p50, p95) in points.items():
            print(f"{label:44} p50 {p50:7.1f} ms   p95 {p95:7.1f} ms")
        for top, bottom in ratios:
            if bottom in points:
                print(
                    f"{top} / {bottom}: p50 {{:.2f}}, p95 {{:.2f}}".format(
                        *points[top] / points[bottom]
                    )
                )


def reports(data):
    with gzip.open(data / "scale.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def fill(store, rows, suffixes):
    with tempfile.TemporaryDirectory() as scratch:
        records = [
            {"summary": r["summary"] + end, "context": r["context"]}
            for end in suffixes
            for r in rows
        ]
        Path(scratch, "memories.json").write_text(json.dumps(records), encoding="utf-8")
        cli("import", f"{scratch}/memories.json", "--db", store, "--project", PROJECT, timeout=None)


def prepare(data, work):
    """Build the stores once. The larger has ten variants of each report, with jittered vectors."""
    small, large = work / "10000.db", work / "100000.db"
    if not small.exists():
        fill(small, reports(data), [""])
    with ReasoningMemory(Settings.load(db=small), background=False) as memory:
        memory.reindex()
    if large.exists():
        return
    shutil.copy(small, partial := work / "partial.db")
    fill(partial, reports(data), [f" (variant {letter})" for letter in "bcdefghjk"])
    identity, chance = (
        models.source("english").identity(Settings.load().model_dir),
        np.random.default_rng(0),
    )
    with closing(sqlite3.connect(partial)) as db, db:
        real = [
            np.frombuffer(blob, "<f2") for (blob,) in db.execute("SELECT vector FROM embedding")
        ]
        pending = db.execute(  # oldest first, so that the file is laid out as the embedder would
            "SELECT digest FROM document WHERE digest NOT IN (SELECT digest FROM embedding)"
            " GROUP BY digest ORDER BY min(id)"
        ).fetchall()
        for number, (digest,) in enumerate(pending):
            vector = unit(real[number % len(real)] + chance.normal(0, 0.03, 384)).astype("<f2")
            db.execute(
                "INSERT INTO embedding VALUES (?, ?, ?)", (digest, identity, vector.tobytes())
            )
    partial.rename(large)


@asynccontextmanager
async def ours(store):
    """A server on a copy of a store. It has answered one recall, in `first_recall` seconds."""
    with tempfile.TemporaryDirectory(dir=store.parent) as scratch:
        copy = shutil.copy(store, scratch)
        os.sync()
        async with spawn(REASONING_MEMORY_DB=str(copy), REASONING_MEMORY_PROJECT=PROJECT) as agent:
            await agent.client.list_tools()
            start = time.perf_counter()
            assert "warnings" not in await agent.call("recall", query="partition pruning fails")
            agent.store, agent.first_recall = copy, time.perf_counter() - start
            yield agent


async def startup(options):
    async def until_tools(command, **variables):
        start = time.perf_counter()
        async with spawn(command=command, REASONING_MEMORY_DB=":memory:", **variables) as agent:
            await agent.client.list_tools()
            return time.perf_counter() - start

    times, serve = defaultdict(list), (*COMMAND, "serve")
    with tempfile.TemporaryDirectory() as empty:
        offline = {"REASONING_MEMORY_MODEL_DIR": empty, "HF_HOME": empty, "HF_HUB_OFFLINE": "1"}
        for _ in range(15):
            times["bare"].append(await until_tools(BARE))
            times["with the model"].append(await until_tools(serve))
            times["without it"].append(await until_tools(serve, **offline))
    for label, taken in times.items():
        ratio = median(taken) / median(times["bare"])
        print(f"spawn to tools/list, {label:15} {median(taken):.2f} s  {ratio:.2f}x")


async def restarts(options):
    prepare(options.data, options.work)
    for size in (10_000, 100_000):
        taken = []
        for _ in range(5):
            async with ours(options.work / f"{size}.db") as agent:
                taken.append(agent.first_recall)
        print(f"{size:,}: first recall, median {median(taken):.2f} s, worst {max(taken):.2f} s")


async def calls(options):
    prepare(options.data, options.work)
    questions = sets.read(options.data / "hive").questions[:ROUNDS]
    facts = sets.read(options.data / "swe").memories[:ROUNDS]
    timings = Timings()
    async with AsyncExitStack() as stack:
        other = (
            await stack.enter_async_context(
                peer.loaded(options.peer, options.work, reports(options.data))
            )
            if options.peer
            else None
        )
        bare = await stack.enter_async_context(spawn(command=BARE))
        small = await stack.enter_async_context(ours(options.work / "10000.db"))
        large = await stack.enter_async_context(ours(options.work / "100000.db"))

        def call(agent, tool, **arguments):  # without the harness's own checks
            return agent.client.call_tool(tool, arguments)

        for question in questions:
            await timings.take("bare call", call(bare, "echo", text=question.title))
            if other:
                await timings.take("peer search", peer.search(other, question.title))
            for label, agent in (("start 10,000", small), ("start 100,000", large)):
                reply = await timings.take(
                    label, call(agent, "reasoning_start_session", title=question.title)
                )
                assert not reply.is_error
                assert "warnings" not in reply.structured_content
        for fact in facts[:100]:
            context = fact.context[:400]
            if other:
                await timings.take(
                    "peer write", peer.write(other, f"{fact.summary}\n{context}", fact.id)
                )
            await timings.take(
                "remember", call(small, "remember", summary=fact.summary, context=context)
            )
            await timings.take("recall", call(small, "recall", query=fact.summary))

        async def write_and_find(fact):
            id = await small.remember(fact.summary, context=fact.context[:400])
            assert id in await small.recall(fact.summary, mode="semantic")

        for number, fact in enumerate(facts[100:150]):
            await timings.take("remember, then find it by meaning", write_and_find(fact))
            log = "\n".join(question.detail for question in questions[number:])[:8_000]
            await timings.take(
                "start with 8,000 characters",
                call(small, "reasoning_start_session", title=fact.summary, context=log),
            )
            await anyio.sleep(PAUSE)

        timings.show(
            ("start 10,000", "peer search"),
            ("remember", "peer write"),
            ("start 100,000", "start 10,000"),
        )
        await anyio.sleep(3)
        for label, agent in (("10,000", small), ("100,000", large)):
            [process] = agent.processes
            busy = sum(process.cpu_times()[:2])
            await anyio.sleep(5)
            busy, resident = sum(process.cpu_times()[:2]) - busy, process.memory_info().rss / 1e6
            print(f"{label}: resident {resident:.0f} MB, CPU in 5 idle seconds {busy:.2f} s")


async def pages(options):
    prepare(options.data, options.work)
    titles, timings = [q.title for q in sets.read(options.data / "hive").questions[:30]], Timings()
    async with ours(options.work / "100000.db") as agent:
        session = (await agent.work(titles[0], "a step", conclusion="pruning needs stats"))[
            "session_id"
        ]
        [id, *_] = await agent.recall(titles[0])
        with page_server("--db", agent.store, "--project", PROJECT) as url:
            async with httpx2.AsyncClient(
                base_url=url.partition("?")[0], trust_env=False, timeout=60
            ) as browser:
                await browser.get(f"{url}&q=warm+up")
                for title in titles:
                    for label, path, query in (
                        ("latest", "", {}),
                        ("search", "", {"q": title}),
                        (
                            "search, filtered",
                            "",
                            {"q": f"{title}.", "category": "finding", "since": "2001-01-01"},
                        ),
                        ("search, by a rare tag", "", {"q": f"{title}?", "tag": "none"}),
                        ("as an agent", "", {"q": f"{title}!", "as_agent": "on"}),
                        ("memory", f"memories/{id}", {}),
                        ("session", f"sessions/{session}", {}),
                        *((name, name, {}) for name in ("sessions", "review", "overview")),
                    ):
                        (
                            await timings.take(f"page: {label}", browser.get(path, params=query))
                        ).raise_for_status()
    timings.show()


async def imports(options):
    rows = reports(options.data)
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        for copies in (1, 10):
            file, store = Path(scratch, "memories.json"), f"{scratch}/{copies}.db"
            varied = (
                {**r, "id": f"{r['id']}/{n}", "summary": f"{r['summary']} {'x' * n}"}
                for n in range(copies)
                for r in rows
            )
            file.write_text(json.dumps(list(varied)), encoding="utf-8")
            start, peak = time.perf_counter(), 0
            with psutil.Popen(
                [*COMMAND, "import", file, "--db", store, "--project", PROJECT]
            ) as process:
                while process.poll() is None:
                    peak = max(peak, process.memory_info().rss)
                    time.sleep(0.05)
            taken = time.perf_counter() - start
            assert cli(
                "recall", "partition pruning", "--mode", "keyword", "--db", store, "-p", PROJECT
            ).stdout
            print(f"import {copies * len(rows):,}: {taken:.1f} s, peak {peak / 1e6:.0f} MB")


async def freshness(options):
    """The same memories with and without citations, in a repository of 50,000 files."""
    facts, timings = sets.read(options.data / "swe").memories[:100], Timings()
    code = "".join(f"def step_{n}(order):\n    return order.total * {n}\n\n" for n in range(100))
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        root = repository(Path(scratch, "large"))
        files = [root / f"package{n % 500}/module{n}.py" for n in range(50_000)]
        for number, file in enumerate(files):
            file.parent.mkdir(exist_ok=True)
            file.write_text(
                code.replace("order", f"order{number}") if number < 100 else f"x = {number}\n",
                encoding="utf-8",
            )
        git(root, "add", "-A")
        git(root, "-c", "gc.auto=0", "commit", "-qm", "Fill")
        async with AsyncExitStack() as stack:
            agents = {}
            for label in ("plain", "cited"):
                settings = {
                    "REASONING_MEMORY_DB": f"{scratch}/{label}.db",
                    "REASONING_MEMORY_MODEL": "none",
                }
                agents[label] = agent = await stack.enter_async_context(
                    spawn(CLAUDE_PROJECT_DIR=str(root), **settings)
                )
                for fact, file in zip(facts, files, strict=False):
                    await agent.remember(
                        fact.summary, files=[f"{file}::step_50"] * (label == "cited")
                    )
            for file in files[:20]:
                file.write_text("\n" + file.read_text(encoding="utf-8"), encoding="utf-8")
            for file in files[20:30]:
                file.write_text(
                    file.read_text(encoding="utf-8").replace("* 50", "* 5"), encoding="utf-8"
                )
            for file in files[30:40]:
                git(root, "mv", file, file.with_stem(f"renamed_{file.stem}"))
            for fact in facts:
                for label, agent in agents.items():
                    await timings.take(f"recall, {label}", agent.recall(fact.summary))
    timings.show()


async def hooks(options):
    prepare(options.data, options.work)
    questions, timings = sets.read(options.data / "hive").questions[:100], Timings()
    program = Path(sys.executable).with_name("reasoning-memory")

    def hook(store, prompt):
        event = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": str(uuid.uuid4()),
            "prompt": prompt,
        }
        command = [program, "hook", "claude", "--db", store, "--project", PROJECT]
        return anyio.run_process(command, input=json.dumps(event).encode())

    async with ours(options.work / "10000.db") as agent:
        for question in questions:
            await timings.take("python -c pass", anyio.run_process([sys.executable, "-c", "pass"]))
            await timings.take(
                "recall", agent.client.call_tool("recall", {"query": f"{question.title}?"})
            )
            await timings.take("hook, with a server", hook(agent.store, question.title))
            await anyio.sleep(PAUSE)
        for question in questions[:50]:
            await timings.take(
                "hook, title and detail", hook(agent.store, f"{question.title}\n{question.detail}")
            )
            await anyio.sleep(3 * PAUSE)
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        store = shutil.copy(options.work / "10000.db", scratch)
        done = [
            await timings.take("hook, without one", hook(store, q.title)) for q in questions[:15]
        ]
    assert any(one.stdout for one in done)
    timings.show()
    allowed = 5 * median(timings["python -c pass"]) + median(timings["recall"])
    print(f"hook / (5 x python + recall): {median(timings['hook, with a server']) / allowed:.2f}")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (startup, restarts, calls, hooks, freshness, imports, pages)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with scale.jsonl.gz, hive and swe")
    parser.add_argument("work", type=Path, help="where the loaded stores are kept between runs")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--peer", type=Path, help="mcp-memory-service's `memory` command")
    arguments = parser.parse_intermixed_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts or parts:
        anyio.run(parts[part], arguments)
