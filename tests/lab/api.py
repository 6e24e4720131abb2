"""A small Kubernetes client on a kept-alive connection. Starting kubectl for each call is too slow."""

import base64
import http.client
import json
import select
import ssl
import tempfile
import threading
import time
import urllib.parse
from pathlib import Path

import yaml

from tests.lab.paths import KUBERNETES
from tests.lab.shell import LabError, run, wait_for

DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
PATCH_TYPES = {"merge": "merge-patch", "json": "json-patch", "strategic": "strategic-merge-patch"}


class ApiError(LabError):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Client:
    """`kind` is a kind, plural or short name in any case. A namespace left out is `default`, but all in list()."""

    kubectl_program = KUBERNETES / "kubectl"

    def __init__(self, kubeconfig):
        self.kubeconfig = Path(kubeconfig)
        self._forget_server()

    def kubectl(self, *args, stdin=None, check=True, timeout=120):
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.kubeconfig.parent / 'kubectl-cache'}"]
        return run(self.kubectl_program, *own, *args, stdin=stdin, check=check, timeout=timeout)

    def apply(self, *objects, dry_run=False):
        """Apply dicts, YAML text or YAML files on the server. Returns the list of stored objects."""
        query = {"fieldManager": "lab", "force": "true", "fieldValidation": "Strict", "dryRun": dry_run and "All"}
        stored = []
        for item in documents(*objects):
            path = self._path(item["kind"], item["metadata"]["name"], item["metadata"].get("namespace"))
            stored.append(self.request("PATCH", path, item, query, content_type="application/apply-patch+yaml"))
            if item["kind"] == "PriorityClass" and not dry_run:
                self._wait_for_admission_to_know(stored[-1])
        return stored

    def _wait_for_admission_to_know(self, priority_class):
        """Admission reads these from a cache, and refuses a pod whose class has yet to reach it."""
        name = priority_class["metadata"]["name"]
        spec = {"priorityClassName": name, "containers": [{"name": "main", "image": "none"}]}
        trial = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "priority-trial"}, "spec": spec}

        def is_known():
            return self.apply(trial, dry_run=True)[0]["spec"]["priority"] == priority_class["value"]

        wait_for(f"admission to know the PriorityClass {name}", is_known, 30, interval=0.02, ignore=(ApiError,))

    def get(self, kind, name, namespace=None):
        return self._unless_missing("GET", self._path(kind, name, namespace))

    def list(self, kind, namespace=None, selector=None, field_selector=None):
        query = {"labelSelector": selector, "fieldSelector": field_selector}
        found = self.request("GET", self._path(kind, None, namespace), query=query)
        header = {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
        return [{**header, **item} for item in found["items"]]

    def patch(self, kind, name, patch, namespace=None, *, type="merge", subresource=None):
        path = self._path(kind, name, namespace) + (f"/{subresource}" if subresource else "")
        return self.request("PATCH", path, patch, content_type=f"application/{PATCH_TYPES[type]}+json")

    def delete(self, kind, name, namespace=None, *, wait=True, grace=None, propagation="Background", timeout=60):
        """Delete an object if it exists, and wait until it is gone or replaced."""
        if not (doomed := self.get(kind, name, namespace)):
            return
        options = {"gracePeriodSeconds": grace, "propagationPolicy": propagation}
        self._unless_missing("DELETE", self._path(kind, name, namespace), options)

        def gone():
            found = self.get(kind, name, namespace)
            return not found or found["metadata"]["uid"] != doomed["metadata"]["uid"]

        if wait:
            wait_for(f"{kind} {name} to go", gone, timeout)

    def logs(self, pod, namespace=None, *, container=None, previous=False, tail=None):
        query = {"container": container, "previous": previous and "true", "tailLines": tail}
        return self.request("GET", self._path("Pod", pod, namespace) + "/log", query=query)

    def request(
        self, method, path, body=None, query=None, *, content_type="application/json", accept="*/*", retries=40
    ):
        """Returns decoded JSON, or else text. Raises ApiError on a refusal and OSError without an answer."""
        if query := {name: value for name, value in (query or {}).items() if value}:
            path += "?" + urllib.parse.urlencode(query)
        connection = self._connection()
        try:
            payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
            connection.request(method, path, payload, {"Content-Type": content_type, "Accept": accept})
            response = connection.getresponse()
            answer = response.read().decode(errors="replace")
        except BaseException as error:
            connection.close()
            if isinstance(error, http.client.HTTPException):
                raise ConnectionError(f"{method} {path}: {error!r}") from error
            raise
        # A kind's cache refuses reads while it fills, as after its CRD has changed. client-go waits too.
        if response.status == 429 and method == "GET" and retries:
            time.sleep(0.25)
            return self.request(method, path, accept=accept, retries=retries - 1)
        if response.getheader("Content-Type", "").startswith("application/json"):
            answer = json.loads(answer)
        if response.status >= 400:
            raise ApiError(response.status, answer.get("message") if isinstance(answer, dict) else answer)
        return answer

    def _unless_missing(self, *request):
        try:
            return self.request(*request)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _forget_server(self):
        self._threads = threading.local()
        self._resources = {}

    def _connection(self):
        if not hasattr(self._threads, "connection"):
            self._threads.connection = _connect(self.kubeconfig)
        connection = self._threads.connection
        # An idle connection with something to read has been closed by the server.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection

    def _path(self, kind, name, namespace):
        if kind.lower() not in self._resources:
            self._discover()
        if kind.lower() not in self._resources:
            raise LabError(f"The API server has no kind {kind!r}.")
        prefix, plural, namespaced = self._resources[kind.lower()]
        if namespaced and (name or namespace):
            prefix += f"/namespaces/{namespace or 'default'}"
        return f"{prefix}/{plural}/{urllib.parse.quote(name)}" if name else f"{prefix}/{plural}"

    def _discover(self):
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=DISCOVERY)["items"]:
                for version in group["versions"]:
                    prefix = "/".join(filter(None, [root, group["metadata"].get("name"), version["version"]]))
                    for resource in version.get("resources", []):
                        plural = resource["resource"]
                        for name in (plural, resource["responseKind"]["kind"], *resource.get("shortNames", [])):
                            found = (prefix, plural, resource["scope"] == "Namespaced")
                            self._resources.setdefault(name.lower(), found)


def documents(*objects):
    """Flatten dicts, YAML text and YAML files into dicts."""
    for item in objects:
        if isinstance(item, dict):
            yield item
        else:
            yield from filter(None, yaml.safe_load_all(item.read_text() if isinstance(item, Path) else item))


def has_condition(item, kind, status="True"):
    conditions = (item or {}).get("status", {}).get("conditions") or []
    return any(condition["type"] == kind and condition["status"] == status for condition in conditions)


def _connect(kubeconfig):
    config = yaml.safe_load(kubeconfig.read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    context = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with tempfile.NamedTemporaryFile() as identity:
        identity.write(base64.b64decode(user["client-certificate-data"]) + base64.b64decode(user["client-key-data"]))
        identity.flush()
        context.load_cert_chain(identity.name)
    return http.client.HTTPSConnection(urllib.parse.urlsplit(cluster["server"]).netloc, context=context, timeout=60)
