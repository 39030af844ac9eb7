"""Every table, for whatever works on the store as a whole."""

from reasoning_memory.store import index_tables, local_tables, tables

METADATA = tables.Table.metadata
__all__ = ["METADATA", "index_tables", "local_tables", "tables"]
