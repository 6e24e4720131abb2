"""A node's NUMA zones, as TopologyStatus reports them."""

from hostfit.api.base import Model


class Amounts(Model):
    """How much there is of one resource."""

    capacity: int
    """All that the hardware has."""
    allocatable: int | None = None
    """What the kubelet may assign to pods. Absent when unknown."""
    free: int | None = None
    """What is not assigned. Absent when unknown."""


class Zone(Model):
    """One NUMA zone."""

    id: int
    """The kernel's ID of the zone."""
    cpus: Amounts
    """Exclusive CPUs. None is allocatable unless the kubelet's CPU Manager policy is static."""
