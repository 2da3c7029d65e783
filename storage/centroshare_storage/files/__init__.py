"""The file store: rows and results, encrypted as they stream to a directory or a bucket."""

from centroshare_storage.files.store import FileStore, FileWriter

__all__ = ["FileStore", "FileWriter"]
