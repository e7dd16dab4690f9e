"""The console's pages. Each module has the routes of one of them."""
