"""SHACL shapes compiled into plain functions, with pySHACL as the reference.

A compiled shape gives the results that pySHACL would, or raises `UndecidedError`. It does that for
an unsupported construct, and for a value that the two could read differently.
"""
