"""A schema registry, as Confluent's clients know one, that also knows who a change would hit."""
