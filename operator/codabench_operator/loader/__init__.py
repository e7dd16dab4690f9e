"""The programs in the pod with which `data put` fills a claim."""
