"""The ledger on PostgreSQL, which several processes share."""
