"""The commands with which a host runs a site."""
