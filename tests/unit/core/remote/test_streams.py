"""From a request to the kubelet's API to one to the target's API server."""

from urllib.parse import parse_qsl, quote_from_bytes, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from hostfit.core.remote.streams import node_action, owns, stream_request

REMOTE = {"metadata": {"name": "web-0123"}}
THERE = "/api/v1/namespaces/batch/pods/web-0123"


@pytest.mark.parametrize(
    ("here", "there"),
    [
        ("/containerLogs/batch/web/main", "log?container=main"),
        ("/containerLogs/batch/web.1/c?follow=true&tailLines=3&stream=All", "log?container=c&follow=true&tailLines=3"),
        ("/containerLogs/batch/web/c?container=other&insecureSkipTLSVerifyBackend=true", "log?container=c"),
        ("/containerLogs/batch/web/c?stream=Stderr&limitBytes=9", "log?container=c&stream=Stderr&limitBytes=9"),
        ("/exec/batch/web/c?command=a&command=&input=1&tty=1", "exec?container=c&command=a&command=&stdin=1&tty=1"),
        ("/exec/batch/web/c?command=a&input=yes&output=1&error=1", "exec?container=c&command=a&stdout=1&stderr=1"),
        ("/attach/batch/web/c?command=a&output=1", "attach?container=c&stdout=1"),
        ("/portForward/batch/web?port=80%2C81", "portforward?ports=80%2C81"),
    ],
)
def test_a_route_becomes_the_remote_pods_subresource(here, there):
    path, _, query = here.partition("?")
    assert stream_request(path, query).path_for(REMOTE) == f"{THERE}/{there}"


@pytest.mark.parametrize(
    "path",
    [
        *("/", "/pods", "/configz", "/logs/syslog", "/run/batch/web/c", "/checkpoint/batch/web/c"),
        *("/exec/batch/web", "/exec/batch/web/uid/c", "/portForward/batch/web/c", "/exec/batch/web/c\n"),
        *("/exec/batch/../c", "/exec//web/c", "/exec/batch/web?x/c", f"/exec/batch/{'a' * 254}/c"),
    ],
)
def test_no_other_path_is_relayed(path):
    assert stream_request(path, "") is None


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.binary(max_size=12) | st.text("&=;+% #/?2B", max_size=8).map(str.encode), min_size=1, max_size=4))
def test_a_commands_arguments_arrive_byte_for_byte(arguments):
    query = "&".join(f"command={quote_from_bytes(word, safe='')}" for word in arguments)
    sent = urlsplit(str(URL("https://east" + stream_request("/exec/batch/web/c", query).path_for(REMOTE)))).query
    # Go drops a parameter that has a bare semicolon.
    assert ";" not in sent
    found = parse_qsl(sent, keep_blank_values=True, encoding="latin-1")
    assert found == [("container", "c"), *(("command", word.decode("latin-1")) for word in arguments)]


@pytest.mark.parametrize(
    ("method", "path", "needed"),
    [
        ("GET", "/containerLogs/batch/web/c", ("get", "proxy")),
        ("POST", "/exec/batch/web/c", ("create", "proxy")),
        ("GET", "/exec/batch/web/c", ("create", "proxy")),
        ("GET", "/portForward/batch/web", ("create", "proxy")),
        ("GET", "/metrics/resource", ("get", "metrics")),
        ("GET", "/metricsx", ("get", "proxy")),
    ],
)
def test_what_a_caller_must_be_allowed(method, path, needed):
    action = node_action(method, path, "hostfit-east")
    assert (action["verb"], action["subresource"]) == needed
    assert (action["resource"], action["name"]) == ("nodes", "hostfit-east")


@pytest.mark.parametrize(("source", "remote"), [("here", "there"), ("other", "there"), ("here", "other"), ("", "")])
def test_a_pod_owns_a_remote_pod_only_if_each_names_the_other(source, remote):
    pod = {"metadata": {"uid": "here", "annotations": {"hostfit.io/remote-uid": remote}}}
    remote_pod = {"metadata": {"uid": "there", "annotations": {"hostfit.io/source-uid": source}}}
    assert owns(pod, remote_pod) == ((source, remote) == ("here", "there"))
