"""The `catagraph` command."""
