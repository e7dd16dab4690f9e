"""A baseline that ignores the distance."""

from statistics import mean


def fit(distances, minutes):
    return lambda distance: mean(minutes)
