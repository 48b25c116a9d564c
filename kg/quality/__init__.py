"""Reading test cases and their results."""
