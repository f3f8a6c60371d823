"""The subcommands that train, measure and show models; one module each."""
