"""What callers send and get back. It imports nothing heavy, so that a server can describe its
tools before it loads the rest.
"""
