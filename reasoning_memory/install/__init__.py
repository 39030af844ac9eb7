"""Connects clients to the server and its hooks, takes that back, and checks that it works."""
