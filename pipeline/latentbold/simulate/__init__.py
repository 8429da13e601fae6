"""Synthetic BIDS datasets with a known truth. Nothing here uses the GLM code that it tests."""
