"""What the screen and the exports share in showing a task. Nothing here knows either of them."""
