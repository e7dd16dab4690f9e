"""The queries and actions of a whole site. They print nothing, so any front end can use them."""
