"""The `avaz` command: one module for each subcommand."""
