"""Failures of API calls."""

from hostfit.errors import HostfitError


class AccessError(HostfitError):
    """There are no usable credentials."""


class ApiError(HostfitError):
    """The API server refused a request, or (with status 0) could not be reached."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})" if status else message)
        self.status = status
        self.message = message
