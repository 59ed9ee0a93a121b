"""How messages are encoded and calls decoded. The loop is the same for every protocol."""
