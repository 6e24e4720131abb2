"""The DeviceClass that a HostPathDevice needs. It does no I/O."""

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.dra_names import RESOURCE_ATTRIBUTE, resource_attribute
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.names import DRA_DRIVER, child_labels
from hostfit.controller.guards.policies import literal


def device_class(device: HostPathDevice) -> Json:
    """It selects by resource name, because an extended resource has one class, whichever nodes its devices are on."""
    driver, resource = literal(DRA_DRIVER), literal(resource_attribute(device.resource_name))
    expression = f"device.driver == {driver} && device.attributes[{driver}].{RESOURCE_ATTRIBUTE} == {resource}"
    metadata = {
        "name": device.device_class_name,
        "labels": child_labels("device-class"),
        "ownerReferences": [kinds.HOST_PATH_DEVICE.reference(device.name, device.metadata.uid)],
    }
    # An API server without extended resources for DRA drops that field in silence.
    spec = {"selectors": [{"cel": {"expression": expression}}], "extendedResourceName": device.resource_name}
    return kinds.DEVICE_CLASS.manifest(metadata, spec=spec)
