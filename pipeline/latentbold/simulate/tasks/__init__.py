"""One module per study that can be simulated; each defines a `PARADIGM`."""
