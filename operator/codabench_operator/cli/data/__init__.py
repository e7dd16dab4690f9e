"""The `data` commands, which put datasets on claims."""
