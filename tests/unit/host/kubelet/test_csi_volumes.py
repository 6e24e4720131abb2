import pytest

from hostfit.host.kubelet.csi_volumes import is_driver_in_use

OURS, OTHER = '{"driverName": "ours", "nodeName": "n"}', '{"driverName": "other"}'
MOUNTED = "pods/a/volumes/kubernetes.io~csi/pv/vol_data.json"
RAW = "pods/a/volumeDevices/kubernetes.io~csi/pv"
RAW_DATA = "plugins/kubernetes.io/csi/volumeDevices/pv/data/vol_data.json"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, False),
        ({MOUNTED: OURS}, True),
        ({MOUNTED: OTHER}, False),
        ({MOUNTED: "", MOUNTED.replace("/a/", "/b/"): OURS}, True),
        ({RAW: "", RAW_DATA: OURS}, True),
        ({RAW: "", RAW_DATA: OTHER}, False),
        ({RAW: ""}, False),
        ({RAW_DATA: OURS}, False),
    ],
)
def test_only_a_pods_entry_for_the_driver_counts(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert is_driver_in_use(tmp_path, "ours") is expected
