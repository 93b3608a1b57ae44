"""The `perception` command."""
