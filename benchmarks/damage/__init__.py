"""A small study, ways to damage it, and what must hold however it is damaged."""
