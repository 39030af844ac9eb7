"""Moves records in and out: import, export, backup and restore."""
