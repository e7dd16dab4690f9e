"""The checks of a bundle by Codabench's own rules, before it is uploaded there."""
