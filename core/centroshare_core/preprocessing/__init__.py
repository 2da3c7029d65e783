"""From a table's features to the coordinates in which distances are measured."""
