"""The errors of a device plugin. They are apart from their sources, which the saved list is served without."""

from hostfit.api import reasons


class UnavailableError(Exception):
    """The kubelet asked for a device that cannot be given."""


class RegistrationError(Exception):
    reason = reasons.KUBELET_UNREACHABLE


class RefusedError(RegistrationError):
    reason = reasons.REGISTRATION_REFUSED
