"""The base of the errors that a user can act on."""


class HostfitError(Exception):
    """A command ends with this message, and without a traceback."""
