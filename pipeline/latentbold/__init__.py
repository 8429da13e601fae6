"""Model-based fMRI, from choices to an ROI report."""
