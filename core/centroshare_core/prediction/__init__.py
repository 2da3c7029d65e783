"""A fitted model, and what it says of new rows."""
