import pytest

from hostfit.api import kinds
from hostfit.kube.dra import read_dra
from tests.fakes.network import client_at
from tests.unit.core.stock.dra_kit import IMPLICIT, device_class


@pytest.mark.parametrize(
    ("version", "is_backed"),
    [
        ({"gitVersion": "v1.36.2-gke.1"}, True),
        ({"gitVersion": "v1.35.6"}, False),
        ({"gitVersion": "v1.36.2", "emulationMajor": "1", "emulationMinor": "35"}, False),
    ],
)
async def test_a_classs_own_name_is_a_resource_from_1_36(api, version, is_backed):
    api.create(kinds.DEVICE_CLASS, device_class(resource=""))
    api.create(kinds.DEVICE_CLASS, device_class("unreadable", resource=7))
    client = client_at(api, version)
    assert list((await read_dra(client, [IMPLICIT])).classes) == ([IMPLICIT] if is_backed else [])
