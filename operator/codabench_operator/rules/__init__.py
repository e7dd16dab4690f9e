"""The rules that follow from a Submission and the site's values, on which several parts must agree."""
