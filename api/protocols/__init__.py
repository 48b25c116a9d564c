"""Other tools' protocols. Each keeps its quirks and its error body to itself."""
