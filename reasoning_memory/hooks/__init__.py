"""Hooks: a small process for each event of a client, which a running server answers if it can."""
