"""Search: the catalog's words in Tantivy, and the questions that are asked of them."""
