"""Memory for coding agents that runs itself.

with ReasoningMemory() as memory:
    started = memory.start_session(title="checkout times out under load")
    for related in started.related_memories:
        print(related.summary)
"""

from typing import TYPE_CHECKING

from reasoning_memory.errors import (
    ApprovalNeeded,
    InvalidInput,
    ModelError,
    NotFound,
    ReasoningMemoryError,
    SettingsError,
    StoreError,
)

if TYPE_CHECKING:
    from reasoning_memory.core.api import ReasoningMemory
    from reasoning_memory.settings import Settings

__version__ = "0.1.0"
__all__ = [
    "ApprovalNeeded",
    "InvalidInput",
    "ModelError",
    "NotFound",
    "ReasoningMemory",
    "ReasoningMemoryError",
    "Settings",
    "SettingsError",
    "StoreError",
]

# Imported on first use: a server must list its tools before it pays for SQLModel and NumPy.
_LAZY = {"ReasoningMemory": "core.api", "Settings": "settings"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
