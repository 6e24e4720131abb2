import json

import pytest
import yaml

from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.cli.support.files import read_documents, read_text
from hostfit.errors import HostfitError
from hostfit.migrate.convert import convert
from hostfit.migrate.listing import listed_paths
from hostfit.migrate.smarter import SmarterNode
from tests.peers import GENERIC, HOSTPATH, SMARTER


def specs(*texts, **options):
    objects = yaml.safe_load_all(convert([("f", text) for text in texts], **options).to_yaml())
    return {HostPathDevice.model_validate(item).resource_name: item["spec"] for item in objects}


def group(text):
    return f"domain: a.io\ndevices:\n- name: xy\n  groups:\n  - {text}\n"


def capacity(*names):
    return lambda: [SmarterNode({}, {f"smarter-devices/{name}": "1" for name in names})]


def test_daemonset_keeps_names_counts_and_nodes():
    found = specs(GENERIC)
    assert found["squat.ai/fuse"]["devices"] == [{"path": "/dev/fuse", "permissions": "rwm", "shares": 10}]
    assert found["squat.ai/radio"]["devices"] == [{"usb": {"vendor": "1a86", "product": "0e12"}}]
    assert found["squat.ai/radio"]["nodeSelector"] == {"matchLabels": {"radio": "true"}}
    assert "devic.es/fuse" in specs(GENERIC.replace("0.1.0", "0.2.0"))
    assert "b.io/fuse" in specs(GENERIC + "        env: [{name: DOMAIN, value: b.io}]\n", domain="c.io")


def test_the_domain_may_be_in_a_file_of_its_own():
    assert "b.io/fuse" in specs(GENERIC + "        - --config=/etc/x.yaml\n", "domain: b.io")


def test_other_config_maps_are_skipped():
    other = "kind: ConfigMap\ndata: {a: 'domain {{ x: ]', b: 'devices: {lamp: 1}', c: 'groups: [{name: alerts}]'}"
    assert specs(GENERIC, other) == specs(GENERIC)


def test_affinity_becomes_a_selector():
    terms = [{"matchExpressions": [{"key": "k", "operator": "In", "values": [value]}]} for value in "ab"]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    selector = specs(f"{GENERIC}      affinity: {json.dumps(affinity)}")["squat.ai/fuse"]["nodeSelector"]
    assert selector["matchExpressions"] == [{"key": "k", "operator": "In", "values": ["a", "b"]}]
    terms[1]["matchExpressions"][0]["key"] = "other"
    with pytest.raises(HostfitError, match="f:20: these alternative"):
        specs(f"{GENERIC}      affinity: {json.dumps(affinity)}")


def test_hostpath_early_format():
    early = "{resourceName: a.io/b, numDevices: 1, spec: {hostPath: /a, containerPath: /b, readOnly: true}}"
    assert specs(early)["a.io/b"]["devices"] == [{"path": "/a", "containerPath": "/b", "readOnly": True}]


def test_hostpath_is_protected():
    entry = {"path": "/srv/models", "containerPath": "/models", "type": "Directory", "readOnly": True, "shares": 100}
    assert specs(HOSTPATH) == {"a.io/Models": {"resourceName": "a.io/Models", "devices": [entry], "protect": True}}


@pytest.mark.parametrize(
    ("paths", "leader", "companion"),
    [
        ("{path: /a}, {path: /b, optional: true}", "/a", {"path": "/b", "optional": True}),
        ("{path: /a*}, {path: /b*}", "/a*", {"path": "/b*", "match": "Paired"}),
        ("{path: /a}, {path: /b*}", "/b*", {"path": "/a", "match": "Paired"}),
        ("{path: /a, limit: 9}, {path: /b*}", "/b*", {"path": "/a"}),
        ("{path: /a, permissions: r}, {path: /b}", "/a", {"path": "/b", "permissions": "rwm"}),
    ],
)
def test_pairing(paths, leader, companion):
    (entry,) = specs(group(f"paths: [{paths}]"))["a.io/xy"]["devices"]
    assert (entry["path"], entry["with"]) == (leader, [companion])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (group("usb: [{vendor: 0403, product: '6001'}]"), 'f:5: the USB vendor 0403 has no quotes.*"0403"'),
        (GENERIC.replace('"0e12"', "0e12"), "f:17: the USB product 0e12"),
        (GENERIC.replace("0.1.0", "latest"), "f:9: no domain.*latest.*--domain"),
        (group("paths: [{path: /a, type: mount}]"), "f:5: type is 'mount'"),
        (group("{count: 010, paths: [{path: /a}]}"), "f:5: count is '010'"),
        (SMARTER.split("---")[0], "add the ConfigMap 'rules'"),
        ("- {devicematch: '(', nummaxdevices: 1}", "f:1: .*valid regex"),
        ("- {devicematch: ^nvme, nummaxdevices: 1}", "/dev/nvme0_x or /dev/nvme0/x: give --devices"),
        ("a: 1\n\tb: 2", "f:2: .*tabs"),
        ("kind: Service", "found no configuration.*'Service'"),
        ("# nothing", "empty"),
        ("a:\xa01\nb: 2", "line 1 has a no-break space"),
        (GENERIC + "        - --config=/etc/x.yaml\n", "f:20: this config file may set the domain"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(HostfitError, match=message):
        specs(text, nodes=capacity("nvme0_x"))


@pytest.mark.parametrize(
    ("regex", "path"), [("tun", "net/tun"), ("^nvme0_x$", "nvme0_x"), ("^bus", "bus/usb/001/002"), ("ttyS", "ttyS0")]
)
def test_capacity_names_become_paths(regex, path):
    name = path.replace("/", "_")
    found = specs(f"- {{devicematch: {regex}, nummaxdevices: 2}}", nodes=capacity(name))
    assert found[f"smarter-devices/{name}"]["devices"] == [{"path": f"/dev/{path}", "shares": 2}]


@pytest.mark.parametrize(
    "text",
    [
        "/dev\n/dev/fuse\n/dev/net/tun\n",
        ".\n./fuse\n./net\n./net/tun",
        "/dev:\nfuse  net/\n\n/dev/net:\ntun\n",
        "total 0\ncrw-rw-rw- 1 root root 10, 229 May  1 10:00 fuse\nlrwxrwxrwx 1 a a 3 May 1 2020 net/tun -> x\n",
    ],
)
def test_listings(text):
    assert listed_paths(text) == {"fuse", "net", "net/tun"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("sample", [GENERIC, HOSTPATH, SMARTER], ids=["generic", "hostpath", "smarter"])
def test_every_form_gives_the_same(tmp_path, sample, encoding):
    items = list(yaml.safe_load_all(sample))
    as_list = json.dumps({"kind": "List", "items": items}, indent="\t")
    for text in (
        f"# é\n---\n{sample}---\n",
        f"```yaml\n{sample}```\n",
        f"// note\n{as_list}",
        "\n".join(map(json.dumps, items)),
    ):
        (tmp_path / "f").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert specs(read_text(str(tmp_path / "f")), listing=["net/tun"]) == specs(sample, listing=["net/tun"])


def test_documents_know_their_line(tmp_path):
    file = tmp_path / "f"
    for text in ('{"a": 1}\n\n{"a": 2}\n', "a: 1\n---\na: 2\n---\n"):
        file.write_text(text)
        assert [(item.line, item.value) for item in read_documents(str(file))] == [(1, {"a": 1}), (3, {"a": 2})]
    file.write_text('{"a": 1}\n{"a": 2}\n{"a": }\n')
    with pytest.raises(HostfitError, match="f:3: not valid JSON"):
        read_documents(str(file))


@pytest.mark.parametrize(
    ("regex", "matched"),
    [
        ("^*vhost-net$", ["vhost-net"]),
        ("^(a+)+$", ["aa"]),
        (r"^\pL+\z", ["aa", "fuse"]),
        ("^[[:^alpha:][:upper:]]", ["1", "N1"]),
        (r"\Qst-n\E|^(?i)n1", ["N1", "vhost-net"]),
        ("^(?<name>fu)se|^a{,2}$", ["fuse"]),
    ],
)
def test_regexes_are_gos(regex, matched):
    listing = ["1", "N1", "aa", "a" * 40 + "-", "fuse", "vhost-net"]
    found = specs(json.dumps([{"devicematch": regex, "nummaxdevices": 1}]), listing=listing)
    assert [name.removeprefix("smarter-devices/") for name in found] == matched


@pytest.mark.parametrize("regex", ["(?!a)", r"(a)\1", "a++", r"a\Z", r"\C", "a{1001}"])
def test_a_regex_that_go_refuses_is_refused(regex):
    with pytest.raises(HostfitError, match=r"f:1: .*valid regex"):
        specs(json.dumps([{"devicematch": regex, "nummaxdevices": 1}]), listing=["a"])


@pytest.mark.parametrize(
    ("given", "kept"), [("None", None), ("HostToContainer", "HostToContainer"), ("Bidirectional", "HostToContainer")]
)
def test_mount_propagation_is_carried_over(given, kept):
    config = (
        f"resourceName: a.io/x\nhostPath: {{path: /mnt}}\nvolumeMount: {{mountPath: /m, mountPropagation: {given}}}"
    )
    assert specs(f"{config}\nnumDevices: 1")["a.io/x"]["devices"][0].get("mountPropagation") == kept
