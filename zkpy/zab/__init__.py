"""Election, catch-up and broadcast of opaque payloads."""
