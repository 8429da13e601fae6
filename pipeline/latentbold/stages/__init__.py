"""Entry points that the rules call: each reads, calls the science, and writes."""
