"""Reading a BIDS dataset: files, events, confounds and images."""
