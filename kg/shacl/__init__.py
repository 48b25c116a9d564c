"""SHACL, compiled from the shapes into plain functions, with pySHACL as the authority.

A compiled shape gives the results that pySHACL would, or raises `DoubtError`: for a construct that
is not known here, and for a value that the two could read differently.
"""
