"""File system access that stays inside a folder, even while a hostile process changes it.

Files are reached through folder descriptors and not by path, so that no link can redirect an operation.
"""
