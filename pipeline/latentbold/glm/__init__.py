"""General linear models: designs, first level, PPI and group inference."""
