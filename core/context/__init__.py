"""What the model is shown of a task, and how that is kept within its window."""
