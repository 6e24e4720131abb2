"""What holds for every registered command: kubectl's flags, completion, and a plain end to each failure."""

import contextlib
import http.server
import os
import signal
import socket
import subprocess
import sys
import threading

import pytest
import typer
import yaml

from hostfit.cli.main import app, complete, main
from hostfit.cli.support.kubectl_flags import flags_last
from tests.lab.paths import CHECKOUT

GROUP = typer.main.get_command(app)
COMMANDS = GROUP.commands
# The processes are left out, since they wait for a server to come back.
CLIENTS = [
    name
    for name, command in COMMANDS.items()
    if not command.rich_help_panel and any(one.name == "kubeconfig" and one.expose_value for one in command.params)
]
# Where required parameters alone do not lead to the cluster.
ARGUMENTS = {
    "release-node": ["x"],
    "explain": ["x"],
    "capacity": ["x"],
    "import": ["conf.yaml"],
    "target-account": ["x", "-n", "x"],
}
VERSION = b'{"gitVersion": "v1.34.0"}'
FORBIDDEN = b'{"message": "it is forbidden"}'
# By the first segment of the path: the answer to /version, and to all else.
ANSWERS = {
    "web": [(200, b"<html>\x1b[2J</html>")] * 2,
    "json": [(200, b"{}")] * 2,
    "empty": [(404, b"<html>Not found</html>")] * 2,
    "login": [(302, b"")] * 2,
    "expired": [(401, b'{"message": "Unauthorized"}')] * 2,
    "powerless": [(200, VERSION), (403, FORBIDDEN)],
    "anonymous": [(403, FORBIDDEN)] * 2,
    "broken": [(200, VERSION), (500, b'{"message": "etcd is down"}')],
    "garbled": [(200, VERSION), (200, b"[1")],
}


class Stranger(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, manner, path = self.path.split("/", 2)
        status, body = ANSWERS[manner][path != "version"]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def write_kubeconfig(path, servers, current=None):
    content = {
        "clusters": [{"name": name, "cluster": {"server": server}} for name, server in servers.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}} for name in servers],
        "users": [{"name": "me", "user": {"token": "hush"}}],
    }
    path.write_text(yaml.safe_dump(content | ({"current-context": current} if current else {})))
    return str(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Stranger) as server, socket.socket() as deaf:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        deaf.bind(("127.0.0.1", 0))
        servers = {manner: f"http://127.0.0.1:{server.server_port}/{manner}" for manner in ANSWERS}
        servers["down"] = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        write_kubeconfig(folder / "config", servers)
        write_kubeconfig(folder / "first", {"expired": servers["expired"]}, "expired")
        write_kubeconfig(folder / "second", {"web": servers["web"]}, "web")
        (folder / "conf.yaml").write_text("- devicematch: ^tty[0-9]*$\n  nummaxdevices: 1\n")
        (folder / "torn").write_text("users:\n- token: hush: [")
        (folder / "prose").write_text("hush")
        yield folder
        server.shutdown()


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("KUBECONFIG", "config")

    def run(*words, entry=main):
        monkeypatch.setattr(sys, "argv", ["hostfit", *words])
        monkeypatch.setattr(os, "environ", dict(os.environ))
        status = 0
        try:
            entry()
        except SystemExit as end:
            status = end.code
        return status, *capsys.readouterr()

    return run


def arguments(name):
    required = [one for one in COMMANDS[name].params if one.required]
    words = [word for one in required for word in ([one.opts[0]] * one.opts[0].startswith("-") + ["x"])]
    return ARGUMENTS.get(name, words)


@pytest.mark.parametrize("name", CLIENTS)
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--kubeconfig absent", "the kubeconfig absent is missing or empty"),
        ("--kubeconfig .", "cannot read the kubeconfig .: Is a directory"),
        ("--kubeconfig=torn", "the kubeconfig torn is not YAML, at line 2"),
        ("--kubeconfig=prose", "prose is not a kubeconfig"),
        ("-n a", "has no current context: give --context"),
        ("--context typo", "has no context 'typo'. Its contexts: web, json"),
        ("--context=down -na", "cannot reach https://127.0.0.1"),
        ("--namespace a --context web", "is not a Kubernetes API server"),
        ("--context json", "is not a Kubernetes API server"),
        ("--context empty", "is not a Kubernetes API server"),
        ("--context login", "is not a Kubernetes API server"),
        ("--context expired", "refuses the credentials"),
        ("--kubeconfig absent:first:second", "refuses the credentials"),
        ("--context powerless", "it is forbidden"),
        ("--context anonymous", "it is forbidden"),
        ("--context broken", "etcd is down"),
        ("--context garbled", "unexpected "),
    ],
)
def test_a_failure_ends_with_its_cause(run, name, flags, cause):
    for words in ([*flags.split(), name, *arguments(name)], [name, *arguments(name), *flags.split()]):
        status, output, errors = run(*words)
        assert (status, output) == (1, "") and errors.startswith("hostfit: ") and cause in errors
        assert "Traceback" not in errors and "hush" not in errors and "\x1b" not in errors


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_takes_the_flags_and_is_completed(run, name):
    assert run("--kubeconfig", "a", "--context=b", "-n", "c", name, "--help")[0] == 0
    assert name in run(name[:2], entry=complete)[1].split()
    assert run(name, "--context", "e", entry=complete)[1].split() == ["empty", "expired", ":4"]


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["--kubeconfig", "second", "top", "--context", ""], "web :4"),
        (["explain", "-o", ""], "table json :4"),
        (["top", "--kubec"], "--kubeconfig :4"),
        (["simulate", "it's a "], ":0"),
        (["--context", "down", "logs", ""], ":0"),
    ],
)
def test_completion_for_kubectl(run, words, offered):
    status, output, errors = run(*words, entry=complete)
    assert (status, output.split(), errors) == (0, offered.split(), "")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_script(run, shell):
    assert f"_HOSTFIT_COMPLETE=complete_{shell}" in run("completion", shell)[1]


@pytest.mark.parametrize(
    ("given", "moved"),
    [
        ("-n top top -n b", "top -n top -n b"),
        ("--context=a -nb explain -- -x", "explain --context=a -nb -- -x"),
        ("-n a --version", "-n a --version"),
        ("--context", "--context"),
    ],
)
def test_leading_flags_go_behind_the_subcommand(given, moved):
    assert flags_last(given.split()) == moved.split()


def start(*words, **streams):
    command = [sys.executable, "-m", "hostfit", *map(str, words)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **streams)


def test_ctrl_c(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(60)
        config = write_kubeconfig(tmp_path / "config", {"a": f"http://127.0.0.1:{mute.getsockname()[1]}"}, "a")
        # A job in the background inherits that SIGINT is ignored.
        process = start("top", "--kubeconfig", config, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        with mute.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert (process.communicate()[1], process.returncode) == ("hostfit: interrupted\n", 130)


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with contextlib.closing(os.fdopen(writer)) as pipe:
        process = start("simulate", CHECKOUT / "examples/scenario.yaml", stdout=pipe)
    assert (process.communicate()[1], process.returncode) == ("hostfit: the output was closed before its end\n", 141)


def test_the_entry_point_imports_nothing_heavy():
    script = "import sys, hostfit.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"aiohttp", "grpc", "kopf", "kubernetes", "pydantic", "rich", "yaml"} & set(loaded)
