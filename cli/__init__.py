"""Arguments, subcommands and the headless front end."""
