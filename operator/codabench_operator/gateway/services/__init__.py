"""The calls that the gateway makes for a program: to a queue's services, its package index and its hub."""
