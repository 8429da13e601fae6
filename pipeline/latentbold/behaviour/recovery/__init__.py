"""Models playing the study's own trials: recovery, confusion and predictive checks."""
