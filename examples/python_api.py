"""Store, correct and recall a memory from Python, without a server."""

from reasoning_memory import ReasoningMemory, Settings

with ReasoningMemory(Settings.load(db=":memory:", project="shop")) as memory:
    stored = memory.remember(summary="Staging listens on port 8080", category="reference")
    memory.update(id=stored.id, summary="Staging listens on port 9090")

    for found in memory.recall(query="staging port").results:
        print(found.summary)
    for earlier in memory.get(id=stored.id).revisions:
        print("was:", earlier.summary)
