"""A straight line, fitted by a package that the image lacks. The setup stage installs requirements.txt."""

import numpy


def fit(distances, minutes):
    return numpy.polynomial.Polynomial.fit(distances, minutes, deg=1)
