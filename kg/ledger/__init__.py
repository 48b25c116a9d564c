"""The ledger: what survives. Everything else can be rebuilt from it."""
