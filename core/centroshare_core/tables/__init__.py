"""Users' tables: reading them, choosing their features, and writing results beside them."""
