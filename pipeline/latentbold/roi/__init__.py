"""Regions of interest: definitions, estimates and tests."""
