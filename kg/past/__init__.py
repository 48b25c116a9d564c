"""Questions about an earlier time."""
