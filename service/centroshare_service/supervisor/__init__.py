"""`centroshare serve`: start the parts of a deployment, and keep them running."""
