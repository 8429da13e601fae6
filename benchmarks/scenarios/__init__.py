"""Simulated studies in which a method could mislead, for `benchmarks/calibration.py`.

A scenario is a function of `effort` that yields `Figure`s. Its data come from its own simulator,
and go through the product's code with the default settings. An effort of 1 is enough to tell 5%
from 8%; the tests use a small fraction.
"""
