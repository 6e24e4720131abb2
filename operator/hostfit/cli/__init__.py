"""The `hostfit` command. Each subcommand imports what it needs, so that processes start small."""
