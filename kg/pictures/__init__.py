"""The lineage picture: what to show, where to put it, and its SVG."""
