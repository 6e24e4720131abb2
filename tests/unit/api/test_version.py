import pytest

from hostfit.api.version import Version, parse_version


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("v1.34.3", Version(1, 34, 3)),
        ("1.35", Version(1, 35)),
        ("v1.35.0", Version(1, 35, 0)),
        ("v1.31.4-eks-2d5f260", Version(1, 31, 4)),
        ("v1.33.5-gke.1080000", Version(1, 33, 5)),
        ("v1.36.2+k3s1", Version(1, 36, 2)),
        ("v1.32.3+rke2r1", Version(1, 32, 3)),
        ("v1.38.0-alpha.1", Version(1, 38, 0, "alpha.1")),
        ("v1.36.0-rc.0.12+0123abc-dirty", Version(1, 36, 0, "rc.0")),
    ],
)
def test_a_version_is_read_without_its_vendors_suffix(text, version):
    assert parse_version(text) == version


@pytest.mark.parametrize("text", ["", "1", "latest", "v1.34.x", "1.34.3.1", "v1.34.3\n", "1." + "9" * 5000])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="is not a version of Kubernetes"):
        parse_version(text)
