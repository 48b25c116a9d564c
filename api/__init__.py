"""The ways in: the command line, HTTP, the pages and MCP.

This folder is installed as `catagraph`, because users may have a module named `api`. So its
modules import each other by relative names.
"""
