"""The Model Context Protocol. Only `protocol`, `exchange` and `stdio` import its SDK."""
