"""The inspector: a page on the admin port, and the JSON behind it and behind `zkpy inspect`."""
