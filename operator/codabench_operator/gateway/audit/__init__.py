"""The audit log: its hash chain, the index of its records, and its verification."""
