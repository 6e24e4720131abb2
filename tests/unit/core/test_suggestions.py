"""What `devices` suggests must be valid, and must select the device that it was written for."""

import random

import pytest
from msgspec.structs import replace

from hostfit.api.hostpathdevice import HostPathDevice, UsbSelector
from hostfit.api.survey import Offer, Survey
from hostfit.core.suggestions import candidates_of, manifests_of, named, would_offer_twice
from hostfit.host.devices.discovery import scan_entry
from hostfit.host.devices.survey import survey_files
from hostfit.host.devices.usb_names import UsbNames
from hostfit.host.fs.root import HostRoot
from tests.lab.usb import UsbBus


def found_in(root, why_no_cdi=None, node="n"):
    return candidates_of(node, Survey(tuple(survey_files(HostRoot(str(root)))), why_no_cdi))


def specs(candidates, existing=None):
    manifests = manifests_of(candidates, {"n": "host-n", "m": "host-m"}, existing)
    return {manifest["metadata"]["name"]: manifest["spec"] for _, manifest in manifests}


@pytest.mark.parametrize(
    ("serials", "narrowed_by"),
    [
        (["A"], [{"serial": "A"}]),
        ([None], [{}]),
        (["A", "B"], [{"serial": "A"}, {"serial": "B"}]),
        (["A", "A"], [{"port": "1-1"}, {"port": "1-2"}]),
        ([None, "B"], [{"port": "1-1"}, {"serial": "B"}]),
    ],
)
def test_the_selector_is_the_most_stable_that_tells_a_stick_from_its_kind(tmp_path, serials, narrowed_by):
    bus = UsbBus(tmp_path)
    for number, serial in enumerate(serials):
        bus.plug(f"1-{number + 1}", serial=serial, tty=f"ttyUSB{number}")
    by_name = specs(found_in(tmp_path))
    found = list(by_name.values())
    stick = {"vendor": "1a86", "product": "7523", "subsystem": "tty"}
    assert [spec["devices"][0]["usb"] for spec in found] == [stick | more for more in narrowed_by]
    assert ["nodeSelector" in spec for spec in found] == ["port" in more for more in narrowed_by]
    assert [spec["devices"][0]["containerPath"] for spec in found] == [f"/dev/tty-{name}" for name in by_name]


def with_sticks(root, node, *serials):
    bus = UsbBus(root / node)
    for number, serial in enumerate(serials):
        bus.plug(f"1-{number + 1}", serial=serial, tty=f"ttyUSB{number}")
    return found_in(root / node, node=node)


def test_a_manifest_replaces_only_a_resource_that_selects_the_same_hardware(tmp_path):
    first, second = with_sticks(tmp_path, "n", "A"), with_sticks(tmp_path, "m", "B")
    ((name, applied),) = specs(first).items()
    existing = {name: applied | {"namespaces": ["home"]}}
    assert list(specs(first, existing)) == [name]
    assert list(specs(second, existing)) == [f"{name}-2"]
    assert list(specs([*second, *first], existing)) == [f"{name}-2", name]
    assert list(specs(first, {"renamed": applied})) == ["renamed"]


@pytest.mark.parametrize(
    ("edit", "is_twice"), [({}, False), ({"nodeSelector": {"matchLabels": {"a": "b"}}}, True), (None, False)]
)
def test_a_stick_that_is_offered_gets_no_second_resource(tmp_path, edit, is_twice):
    """With None, the resource is deleted and a pod still holds the stick."""
    elsewhere, (stick, *_) = with_sticks(tmp_path, "m", None), with_sticks(tmp_path, "n", None)
    ((name, applied),) = specs([stick]).items()
    stick = stick._replace(files=(replace(stick.files[0], offers=(Offer(f"hostfit.io/{name}", "id"),)),))
    existing = {} if edit is None else {name: applied | edit}
    ((candidate, _),) = manifests_of([*elsewhere, stick], {"n": "n", "m": "m"}, existing)
    assert would_offer_twice(candidate, existing) == is_twice


@pytest.mark.parametrize("others", [(None, None), ("A",)])
def test_an_entry_that_would_match_another_nodes_stick_too_is_tied_to_its_node(tmp_path, others):
    alone, *_ = specs([*with_sticks(tmp_path, "n", None), *with_sticks(tmp_path, "m", *others)]).values()
    assert alone["nodeSelector"] == {"matchLabels": {"kubernetes.io/hostname": "host-n"}}


def test_a_gpu_is_selected_by_its_slot_and_owned_only_where_that_works(tmp_path):
    (tmp_path / "dev/dri/by-path").mkdir(parents=True)
    (tmp_path / "dev/dri/renderD129").touch(0o660)
    (tmp_path / "dev/dri/by-path/pci-0000:03:00.0-render").symlink_to("../renderD129")
    entry = {"path": "/dev/dri/by-path/pci-0000:03:00.0-render", "containerPath": "/dev/dri/renderD129", "shares": 10}
    on_node = {"matchLabels": {"kubernetes.io/hostname": "host-n"}}
    assert specs(found_in(tmp_path, "none")) == {"renderd129": {"nodeSelector": on_node, "devices": [entry]}}
    both = specs([*found_in(tmp_path), *found_in(tmp_path, node="m")])
    assert list(both) == ["renderd129", "renderd129-2"]
    assert both["renderd129"]["devices"] == [entry | {"owner": "Container"}]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("fuse", ["fuse"]),
        ("/dev/FUSE", ["fuse"]),
        ("046d:0825", ["webcam"]),
        ("web", ["webcam"]),
        ("webcam-sound", ["webcam-sound"]),
        ("controlC1", ["webcam-sound"]),
        ("absent", []),
    ],
)
def test_a_name_narrows_the_manifests_to_one_for_each_device(tmp_path, text, names):
    UsbBus(tmp_path).plug("1-1", "046d", "0825", video4linux="video0 video1", sound="controlC1")
    (tmp_path / "sys/bus/usb/devices/1-1/product").write_text("Webcam")
    (tmp_path / "dev/fuse").touch()
    assert list(specs(named([*found_in(tmp_path), *found_in(tmp_path, node="m")], text))) == names


@pytest.mark.parametrize("seed", range(20))
def test_each_manifest_is_valid_and_offers_exactly_its_files(tmp_path, seed):
    rng, bus = random.Random(seed), UsbBus(tmp_path)
    for number in range(rng.randint(1, 5)):
        kinds = rng.sample([("tty", "ttyUSB"), ("hidraw", "hidraw"), ("video4linux", "video")], rng.randint(0, 2))
        serial = rng.choice([None, "0001", "0001", "x y", "\x1b", "é" * 99])
        bus.plug(
            f"1-{number}", product=rng.choice(["0001", "1e10"]), serial=serial, **{k: f"{n}{number}" for k, n in kinds}
        )
        (tmp_path / f"sys/bus/usb/devices/1-{number}/product").write_text(
            rng.choice(["", "--", "é", "A b" * 99, "Hub"])
        )
    candidates = found_in(tmp_path)
    assert len({one.name for one in candidates}) == len(candidates)
    for candidate in candidates:
        ((_, manifest),) = manifests_of([candidate], {"n": "n"})
        device = HostPathDevice.model_validate(manifest)
        assert len(device.name) <= 63 and device.name.strip("-") == device.name and device.name.isascii()
        (entry,) = device.spec.devices
        assert isinstance(entry.usb, UsbSelector)
        (offered,) = scan_entry(HostRoot(str(tmp_path)), entry, UsbNames("", read_only=True)).devices
        assert [grant.host_path for grant in offered.grants] == [file.path for file in candidate.files]
