"""Reading and writing files that strangers made: archives, output trees, metadata and scores.

This code runs in every run pod, so it imports little and streams what it reads. It expects a hostile process
to be changing a tree meanwhile, and therefore reaches files through folder descriptors and not by path.
"""
