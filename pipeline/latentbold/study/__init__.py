"""The study file: its keys, one module per section, and how it is read."""
