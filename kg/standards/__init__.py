"""Other people's standards: their files, and the verdict of those files on an input."""
