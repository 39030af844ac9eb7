"""What a checkout tells: its identity, its branches, and the state of the code that is cited."""
