"""A model whose code is in the entry's own image, which metadata.yaml names."""

import importlib

fit = importlib.import_module("deliveries").fit_by_median_pace
