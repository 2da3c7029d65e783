"""What a deployment keeps: records in Redis, and encrypted files in the file store."""
