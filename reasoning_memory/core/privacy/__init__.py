"""Keeping out, and taking out, what must not be stored."""
