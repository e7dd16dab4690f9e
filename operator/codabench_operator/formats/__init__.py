"""Reading and writing files that strangers made: archives, output trees, metadata and scores.

A hostile process may be changing a tree meanwhile, so files are reached through folder descriptors.
"""
