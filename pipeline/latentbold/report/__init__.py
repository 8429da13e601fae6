"""The report: pages, figures and tables made from the results of the other stages."""
