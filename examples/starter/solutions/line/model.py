"""A straight line through the past deliveries."""

from statistics import linear_regression


def fit(distances, minutes):
    slope, intercept = linear_regression(distances, minutes)
    return lambda distance: intercept + slope * distance
