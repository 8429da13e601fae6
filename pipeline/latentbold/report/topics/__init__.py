"""One module per topic. Each has `parts(results)`, and a line in `report.contents`."""
