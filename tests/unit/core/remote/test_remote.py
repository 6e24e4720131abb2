"""Decisions about pods in other clusters."""

import copy
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hostfit.api.clustertarget import ClusterTargetSpec
from hostfit.core.remote import mirror, pods
from hostfit.core.remote.accounts import remote_account, unmapped_account
from hostfit.core.remote.kubeconfig import BadKubeconfig, read_kubeconfig
from hostfit.core.remote.naming import copy_name, remote_pod_label, remote_pod_name, source_id
from hostfit.core.remote.permissions import TO_EXEC, account_objects, revoked
from hostfit.core.remote.references import references
from hostfit.core.remote.remote_pod import release, remote_pod_of
from hostfit.core.remote.tolerations import lifting, restoring
from hostfit.core.remote.virtual_node import endpoint_change
from hostfit.core.scheduling.fit import UNSETTLED

SOURCE = source_id("cluster", "east")
NOT_READY, UNREACHABLE = (f"node.kubernetes.io/{key}" for key in ("not-ready", "unreachable"))


def pod(labels=None, status=None, main=None, **spec):
    metadata = {"name": "web", "namespace": "batch", "uid": "u", "labels": labels or {}}
    spec["containers"] = [{"name": "main", **(main or {})}]
    return pods.parse(json.dumps({"metadata": metadata, "spec": spec, "status": status or {}}).encode())


def guest(item, as_candidate=True):
    return remote_pod_of(item, SOURCE, as_candidate=as_candidate, with_class=False)


def patched(item, patch):
    item = copy.deepcopy(item)
    item["spec"] |= patch.get("spec", {})
    annotations = item["metadata"]["annotations"] | patch["metadata"].get("annotations", {})
    item["metadata"]["annotations"] = {key: value for key, value in annotations.items() if value is not None}
    return item


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("Secret", {"imagePullSecrets": [{"name": "x"}]}),
        ("Secret", {"main": {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "x", "key": "k"}}}]}}),
        ("ConfigMap", {"main": {"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "x", "key": "k"}}}]}}),
        ("Secret", {"initContainers": [{"name": "i", "envFrom": [{"secretRef": {"name": "x"}}]}]}),
        ("ConfigMap", {"main": {"envFrom": [{"configMapRef": {"name": "x"}}]}}),
        ("Secret", {"volumes": [{"name": "v", "secret": {"secretName": "x"}}]}),
        ("ConfigMap", {"volumes": [{"name": "v", "configMap": {"name": "x"}}]}),
        ("Secret", {"volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "x"}}]}}]}),
        ("ConfigMap", {"volumes": [{"name": "v", "projected": {"sources": [{"configMap": {"name": "x"}}]}}]}),
        ("Secret", {"volumes": [{"name": "v", "csi": {"driver": "d", "nodePublishSecretRef": {"name": "x"}}}]}),
        ("Secret", {"volumes": [{"name": "v", "iscsi": {"secretRef": {"name": "x"}}}]}),
        ("Secret", {"volumes": [{"name": "v", "azureFile": {"secretName": "x"}}]}),
    ],
)
def test_every_mention_is_copied_and_renamed(kind, fields):
    item = pod(**fields)
    before = copy.deepcopy(item)
    assert [(found.kind.kind, found.name) for found in references(item)] == [(kind, "x")]
    text = json.dumps(guest(item)["spec"])
    assert '"x"' not in text and copy_name(SOURCE, "x") in text and item == before


def test_the_token_and_its_certificate_are_the_targets():
    sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    assert not references(pod(volumes=[{"name": "own", "projected": {"sources": sources}}]))
    sources.append({"configMap": {"name": "openshift-service-ca.crt"}})
    volume, mount = {"name": "kube-api-access-1", "projected": {"sources": sources}}, {"name": "kube-api-access-1"}
    item = pod(main={"volumeMounts": [mount]}, volumes=[volume], serviceAccountName="deployer", priority=7)
    spec = guest(item)["spec"]
    assert (references(item), spec["volumes"], spec["containers"][0]["volumeMounts"]) == (frozenset(), [], [])
    assert not spec.keys() & {"serviceAccountName", "priority", "automountServiceAccountToken"}
    assert guest(pod())["spec"]["automountServiceAccountToken"] is False


def test_labels_are_hidden_from_others_and_still_serve_the_pods_own_rules():
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a/x": "1"}}, "matchLabelKeys": ["b/x"]}
    anti = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    listing = {"name": "v", "downwardAPI": {"items": [{"path": "all", "fieldRef": {"fieldPath": "metadata.labels"}}]}}
    made = guest(pod({"a/x": "1", "b/x": "2"}, affinity=anti, volumes=[listing]))
    labels = made["metadata"]["labels"]
    assert labels == {
        remote_pod_label(SOURCE, "a/x"): "1",
        remote_pod_label(SOURCE, "b/x"): "2",
        "hostfit.io/source": SOURCE,
    }
    (term,) = made["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term == {"topologyKey": "zone", "labelSelector": {"matchLabels": {remote_pod_label(SOURCE, "a/x"): "1"}}}
    assert made["metadata"]["annotations"]["hostfit.io/source-labels"] == 'a/x="1"\nb/x="2"'


def test_names_differ_by_cluster_target_and_pod_and_stay_legal():
    long = pod()
    long["metadata"]["name"] = "a" * 49 + "." + "b" * 200
    again = copy.deepcopy(long)
    again["metadata"]["uid"] = "other"
    sources = (SOURCE, source_id("cluster", "west"), source_id("other", "east"))
    made = {remote_pod_name(source, item) for source in sources for item in (long, again)}
    assert len(made) == 6 and all(len(name) <= 63 and "." not in name for name in made)
    assert len({copy_name(SOURCE, "a" * 250 + end) for end in "xy"}) == 2


@pytest.mark.parametrize("as_candidate", [True, False])
def test_a_guest_needs_one_release(as_candidate):
    made = guest(pod(), as_candidate)
    made["metadata"]["uid"] = "g"
    assert release(patched(made, release(made))) is None


TOLERATIONS = st.lists(
    st.one_of(
        st.just({"operator": "Exists"}),
        st.fixed_dictionaries(
            {"operator": st.just("Exists"), "effect": st.just("NoExecute")},
            optional={
                "key": st.sampled_from([NOT_READY, UNREACHABLE, "own"]),
                "tolerationSeconds": st.integers(0, 300),
            },
        ),
        st.just({"key": NOT_READY, "operator": "Exists", "effect": "NoSchedule"}),
    ),
    max_size=4,
)


def patience(item, taint):
    """As Kubernetes evicts: by the first toleration that matches."""
    matching = (
        t for t in item["spec"]["tolerations"] if t.get("key", taint) == taint and t.get("effect") != "NoSchedule"
    )
    return next((toleration.get("tolerationSeconds") for toleration in matching), 0)


@given(TOLERATIONS)
@settings(derandomize=True, max_examples=150)
def test_limits_are_lifted_for_any_outage_and_can_be_put_back(tolerations):
    item = pod(tolerations=tolerations)
    lifted = patched(item, patch) if (patch := lifting(item)) else item
    back = patched(lifted, patch) if (patch := restoring(lifted)) else lifted
    assert lifting(lifted) is None
    for taint in (NOT_READY, UNREACHABLE):
        assert patience(lifted, taint) is None
        assert patience(back, taint) == patience(guest(lifted), taint) == patience(item, taint)


def test_status_comes_back_without_addresses_or_the_targets_own_containers():
    ready = {"type": "Ready", "status": "True", "observedGeneration": 2}
    containers = [{"name": name, "state": {"running": {}}, "volumeMounts": []} for name in ("main", "injected")]
    there = pod(
        status={"phase": "Running", "podIP": "10.0.0.1", "conditions": [ready], "containerStatuses": containers}
    )
    scheduled = {"type": "PodScheduled", "status": "True"}
    status = mirror.mirrored(pod(status={"conditions": [scheduled]}), there)
    assert status["containerStatuses"] == [{"name": "main", "state": {"running": {}}}] and "podIP" not in status
    assert status["conditions"] == [scheduled, {"type": "Ready", "status": "True"}]
    gated = mirror.mirrored(pod(readinessGates=[{"conditionType": "example.com/ok"}]), there)
    assert gated["conditions"][0]["status"] == "False"


@pytest.mark.parametrize(
    ("theirs", "shown"),
    [
        (["10.0.0.1"], ["10.0.0.1"]),
        (["fd00::1", "10.0.0.1"], ["fd00::1", "10.0.0.1"]),
        (["169.254.1.1", "fd00::1"], ["fd00::1"]),
        (["127.0.0.1", "::", "224.0.0.1", "fe80::1", "010.0.0.1", "web"], []),
        ([], []),
    ],
)
def test_with_a_shared_network_the_pod_shows_the_ips_that_an_endpoint_may_have(theirs, shown):
    there = pod(status={"podIPs": [{"ip": ip} for ip in theirs]})
    status = mirror.mirrored(pod(status={"podIP": "10.9.9.9"}), there, with_ips=True)
    assert (status["podIP"], status["podIPs"]) == (next(iter(shown), None), [{"ip": ip} for ip in shown] or None)
    status = mirror.mirrored(pod(status={"podIP": "10.9.9.9"}), there)
    assert (status["podIP"], status["podIPs"]) == (None, None)


def test_a_pod_that_is_terminating_there_is_not_ready_here():
    there = pod(status={"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    there["metadata"]["deletionTimestamp"] = "now"
    assert mirror.mirrored(pod(), there)["conditions"] == [
        {"type": "Ready", "status": "False", "reason": "RemotePodTerminating"}
    ]


@pytest.mark.parametrize(
    ("own", "there", "is_reported"),
    [
        ("runner", "guest", False),
        ("same", "same", False),
        ("lowered", "default", False),
        ("elsewhere", None, True),
        ("guest", None, True),
        ("default", None, False),
    ],
)
def test_an_account_is_mapped_by_its_namespace_and_name(own, there, is_reported):
    mappings = [
        {"namespace": "batch", "name": "runner", "remoteName": "guest"},
        {"namespace": "batch", "name": "same"},
        {"namespace": "batch", "name": "lowered", "remoteName": "default"},
        {"namespace": "other", "name": "elsewhere", "remoteName": "admin"},
    ]
    spec = ClusterTargetSpec(kubeconfigSecret={"name": "east"}, namespaces=["batch"], serviceAccounts=mappings)
    item = pod(serviceAccountName=own, serviceAccount=own)
    sent = remote_pod_of(item, SOURCE, as_candidate=True, with_class=False, account=remote_account(spec, item))
    assert sent["spec"].get("serviceAccountName") == there and "serviceAccount" not in sent["spec"]
    assert unmapped_account(spec, item, sent) == (own if is_reported else None)


@pytest.mark.parametrize(
    ("spec", "chosen", "shown"),
    [
        ({}, None, "InternalIP"),
        ({"podCIDR": "10.1.0.0/24"}, None, "Hostname"),
        ({"podCIDR": "x"}, "InternalIP", "InternalIP"),
    ],
)
def test_a_virtual_node_with_a_pod_range_has_no_internal_ip_to_route_it_to(spec, chosen, shown):
    patch = endpoint_change({"spec": spec, "status": {}}, "10.0.0.7", 10250, chosen)
    assert patch["status"]["addresses"] == [{"type": shown, "address": "10.0.0.7"}]
    assert endpoint_change({"spec": spec} | patch, "10.0.0.7", 10250, chosen) is None
    assert endpoint_change({"spec": spec} | patch, None, 10250, chosen)["status"]["addresses"] is None


def test_an_account_that_is_made_again_says_what_it_loses():
    def roles(*namespaces, extra=()):
        objects = account_objects("home", namespaces, judges_nodes=True, extra=extra)
        return [item for _, item in objects if item["kind"] == "Role"]

    assert revoked(roles("a", "b", extra=TO_EXEC), roles("a", "c")) == ["pods/attach", "pods/exec", "the namespace b"]
    assert revoked(roles("a"), roles("a", "b", extra=TO_EXEC)) == []


def test_a_guest_that_is_stopped_there_fails_even_with_exit_code_0():
    ended = [{"name": "main", "state": {"terminated": {"exitCode": 0}}}]
    there = pod(status={"phase": "Succeeded", "containerStatuses": ended})
    status = mirror.ended_by(pod(), there, mirror.RemoteFailure("RemotePodLost", "gone"), "now")
    assert (status["phase"], status["containerStatuses"][0]["state"]) == ("Failed", ended[0]["state"])
    assert mirror.ended_by(pod(), there, None, "now")["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("scheduled", "more", "cause"),
    [
        ({"reason": "Unschedulable", "message": "1 Insufficient cpu. preemption: none"}, {}, "1 Insufficient cpu."),
        ({"reason": "Unschedulable", "message": "full"}, {"nominatedNodeName": "node-1"}, None),
        ({"reason": "Unschedulable", "message": f"1 {UNSETTLED.summary}"}, {}, None),
        ({"reason": "SchedulingGated"}, {}, None),
        ({"reason": "SchedulerError"}, {}, None),
    ],
)
def test_only_a_pod_with_no_prospect_here_is_unschedulable(scheduled, more, cause):
    status = {"conditions": [{"type": "PodScheduled", "status": "False", **scheduled}], **more}
    assert pods.why_unschedulable(pod(status=status)) == cause


def kubeconfig(cluster=None, user=None, **fields):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "https://east:6443", **(cluster or {})}}],
        "users": [{"name": "u", "user": {"token": "hush", **(user or {})}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
    }
    return yaml.safe_dump(config | fields).encode()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kubeconfig(user={"exec": {"command": "id"}}), "exec runs a command"),
        (kubeconfig(user={"auth-provider": {"name": "oidc"}}), "auth-provider runs a plugin"),
        (kubeconfig(user={"tokenFile": "/t"}), "tokenFile reads a local file"),
        (kubeconfig(user={"client-key": "/k"}), "client-key reads a local file"),
        (kubeconfig(user={"client-certificate": "/c"}), "client-certificate reads a local file"),
        (kubeconfig(cluster={"certificate-authority": "/ca"}), "certificate-authority reads a local file"),
        (kubeconfig(cluster={"server": "http://east"}), "needs a server"),
        (kubeconfig(cluster={"server": "https://me:hush@east"}), "needs a server"),
        (kubeconfig(cluster={"server": "https://east:port"}), "needs a server"),
        (kubeconfig(cluster={"certificate-authority-data": "a"}), "not PEM"),
        (kubeconfig(user={"token": "hush\nX: y"}), "character"),
        (kubeconfig(user={"token": ""}), "neither a token"),
        (kubeconfig(**{"current-context": "other"}), "current-context"),
        (kubeconfig(users="hush"), "users are not a list"),
        (b"token: hush: [", "not valid YAML"),
        (b"hush", "not a kubeconfig"),
        (kubeconfig(users=[]), "names none of its users"),
        (kubeconfig(clusters=[]), "names none of its clusters"),
        (kubeconfig(user={"as": "bob"}), "as is not supported"),
        (kubeconfig(user={"client-key-data": "aHVzaA=="}), "both client-certificate-data and client-key-data"),
        (kubeconfig(cluster={"proxy-url": "socks5://me:hush@proxy"}), "proxy-url must be an HTTP proxy"),
    ],
)
def test_a_bad_kubeconfig_is_refused_without_being_quoted(text, cause):
    with pytest.raises(BadKubeconfig, match=cause) as refusal:
        read_kubeconfig(text)
    assert "hush" not in str(refusal.value)


def test_a_plain_kubeconfig_is_read():
    credentials = read_kubeconfig(kubeconfig())
    assert (credentials.server, credentials.token, credentials.verifies) == ("https://east:6443", "hush", True)
    assert credentials.warnings == ()
    assert read_kubeconfig(kubeconfig({"server": "https://east/k8s/c-1/?a#b"})).server == "https://east/k8s/c-1"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (kubeconfig(user={"password": "hush"}), "password has no effect"),
        (kubeconfig(user={"as-user-extra": {"a": ["b"]}}), "as-user-extra has no effect"),
        (kubeconfig(user={"token:hush": None}), "user has an unknown field"),
        (kubeconfig({"insecure-skip-tls-verify": "true"}), "counts as false"),
        (kubeconfig({"insecure-skip-tls-verify": True, "certificate-authority-data": "YQ=="}), "no effect beside"),
        (kubeconfig(users=[{"name": "u", "user": {"token": "hush"}}] * 2), "two of its users"),
    ],
)
def test_what_the_release_passed_over_in_a_kubeconfig_is_named_and_still_works(text, warning):
    (found,) = read_kubeconfig(text).warnings
    assert warning in found and "hush" not in found


def test_a_disruption_there_is_told_only_when_kubernetes_here_would_let_it_stand():
    there = pod(status={"phase": "Running", "conditions": [{"type": "DisruptionTarget", "status": "True"}]})
    there["metadata"]["deletionTimestamp"] = "then"
    status = mirror.mirrored(pod(), there)
    assert status["conditions"] == [] and "being deleted in the other cluster" in status["message"]
    there["status"]["phase"] = "Failed"
    assert mirror.mirrored(pod(), there)["conditions"] == there["status"]["conditions"]
