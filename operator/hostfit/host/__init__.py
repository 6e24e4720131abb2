"""The node's files, read under an injected root."""
