"""The part of the solution that is built into its image."""

from statistics import median


def fit_by_median_pace(distances, minutes):
    pace = median(time / distance for distance, time in zip(distances, minutes, strict=True))
    return lambda distance: pace * distance
