"""Whether an action may go ahead, must be asked about, or is refused."""
