"""Where the user writes: the editor, its history, folded pastes and completion."""
