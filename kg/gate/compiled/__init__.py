"""A quick SHACL check, compiled from the shapes. It says "conforms" or "ask pySHACL".

`True` is a promise and `False` is only a doubt, so a construct that is not known here compiles to
`False`. That is sound because nothing here negates: `sh:not`, `sh:xone` and qualified shapes are
among the unknown.
"""
