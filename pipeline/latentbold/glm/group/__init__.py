"""Group inference: designs, parametric maps and permutation tests."""
