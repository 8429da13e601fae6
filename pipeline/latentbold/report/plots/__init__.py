"""Figures, as functions from plain values to a matplotlib figure."""
