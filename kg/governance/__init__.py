"""The users' own models and policies: adding them, enforcing them, and reporting on them."""
