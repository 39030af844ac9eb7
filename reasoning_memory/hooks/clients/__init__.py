"""One adapter for each client that has hooks."""

from reasoning_memory.hooks.clients import claude, codex, cursor, gemini

ADAPTERS = {
    adapter.command: adapter
    for adapter in (claude.ADAPTER, codex.ADAPTER, gemini.ADAPTER, cursor.ADAPTER)
}
