"""Measures recall on a labelled set, through the same calls that agents make."""
