"""Types, names, references, merging and differences. Nothing here touches a store."""
