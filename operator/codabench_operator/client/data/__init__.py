"""Putting datasets on the site's claims."""
