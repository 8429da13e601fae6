"""One file per model, each written as a user would write it."""
