"""What a push has to send, worked out from the ledger. `kg.push` delivers it."""
