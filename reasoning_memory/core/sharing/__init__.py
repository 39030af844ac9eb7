"""Records beyond one store: their portable form, the mirror, team files and tokens."""
