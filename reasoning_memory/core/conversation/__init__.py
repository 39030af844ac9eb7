"""What hooks bring about: the ledger of a conversation, and what is pushed into it."""
