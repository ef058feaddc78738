"""The subcommands of `warehouse`. Each reads its options, calls the library, and prints."""
