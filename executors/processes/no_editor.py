"""What commands get as EDITOR: a script, since only some programs honour quotes in that name."""

import sys

if __name__ == "__main__":
    sys.exit("No editor is available here. Pass the text as an option, or edit the file directly.")
