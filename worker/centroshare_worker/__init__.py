"""The processes that run jobs, and the reconciler that watches over them."""
