"""The gateway's way to servers outside the cluster, and to the Secrets that hold their URLs."""
