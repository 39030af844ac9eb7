"""Keeping memory true and tidy: corrections, links, topics, review and decay."""
