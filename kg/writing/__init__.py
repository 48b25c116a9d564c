"""The kinds of write. Each plans a draft, has the gate judge it, and commits the verdict."""
