"""The documents that the plugin and the services exchange, through the admin port or the API server."""
