"""Full-text search: the Tantivy projection, and its queries."""
