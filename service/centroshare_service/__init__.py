"""The HTTP API, and the supervisor behind `centroshare serve`."""
