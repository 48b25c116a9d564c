"""All that a catalog can be asked to do, as one class for each use case."""
