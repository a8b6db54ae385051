"""What the logs say about a znode's past."""
