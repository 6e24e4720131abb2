"""Reads the state of the short-lived pods that commands run on nodes."""

from hostfit.api.base import Json

HOPELESS = ("ImagePullBackOff", "InvalidImageName", "CreateContainerError", "CreateContainerConfigError")
"""The reasons of a container that will not start by itself."""


def container_state(pod: Json) -> Json:
    statuses = pod["status"].get("containerStatuses", ())
    return next((details for status in statuses for details in status["state"].values()), {})
