"""`check`: reports what a change would break, without storing it."""
