"""How each kind of SQL database tells what it holds."""
