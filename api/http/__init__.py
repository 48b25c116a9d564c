"""The server. Each protocol has a module or a folder; the rest is what they share."""
