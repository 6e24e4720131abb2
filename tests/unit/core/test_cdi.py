import pytest

from hostfit.core.cdi import why_no_cdi

DIRS = {"cdiSpecDirs": ["/etc/cdi", "/var/run/cdi"]}


@pytest.mark.parametrize(
    ("runtime", "version", "config", "remedy"),
    [
        ("containerd", "1.6.39", {}, "use containerd 1.7.2"),
        ("containerd", "v1.7.1", {"enableCDI": True}, "use containerd 1.7.2"),
        ("containerd", "1.7.24~ds1", {"enableCDI": False, **DIRS}, "enable_cdi = true"),
        ("containerd", "1.7.24~ds1", {}, "enable_cdi = true"),
        ("containerd", "v1.7.23-k3s2", {"enableCDI": True, **DIRS}, None),
        ("containerd", "v2.0.0", {"enableCDI": False}, "enable_cdi = true"),
        ("containerd", "v2.2.1", {"enableCDI": None, **DIRS}, None),
        ("containerd", "v2.3.0", {}, None),
        ("containerd", "v2.1.0", {"enableCDI": True, "cdiSpecDirs": ["/run/cdi/"]}, None),
        ("containerd", "v2.1.0", {"enableCDI": True, "cdiSpecDirs": ["/etc/cdi"]}, "cdi_spec_dirs"),
        ("containerd", "", {"enableCDI": True}, None),
        ("cri-o", "1.31.2", {}, None),
        ("cri-o", "1.27.0", {}, "CRI-O 1.28"),
        ("docker", "27.1.1", {}, "docker 27.1.1 is not known to have CDI"),
    ],
)
def test_a_runtime_has_cdi_or_a_remedy(runtime, version, config, remedy):
    cause = why_no_cdi(runtime, version, config)
    assert remedy in cause if remedy else cause is None
