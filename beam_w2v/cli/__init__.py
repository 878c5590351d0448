"""The `beam-w2v` command: one module for each subcommand."""
