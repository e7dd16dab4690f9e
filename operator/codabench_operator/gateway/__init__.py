"""The gateway: the only service that run pods talk to. It holds the URLs, the archive and the receipts."""
