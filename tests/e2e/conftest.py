"""The `lab` fixture: a real cluster with this checkout's hostfit in it."""

import os

import pytest

from tests.e2e.kit import Kit
from tests.lab import kubernetes
from tests.lab.choice import choose_lab
from tests.lab.east import East
from tests.lab.install import pod_logs
from tests.lab.shell import LabError


@pytest.fixture(scope="session")
def lab(pytestconfig):
    """This checkout's running lab, brought up to date, or else one that lasts for the session."""
    lab = choose_lab()
    borrowed = lab.is_running()
    try:
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            lab.up(with_hostfit=not os.environ.get("LAB_NO_INSTALL"))
        yield lab
    finally:
        if not borrowed:
            # pytest's other process may still be using a control plane of its own.
            lab.down(with_other_clusters=False)


@pytest.fixture(scope="session")
def east(lab, pytestconfig):
    """The second cluster."""
    east = East(lab)
    borrowed = east.is_running()
    try:
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            east.up()
        yield east
    finally:
        if not borrowed:
            east.down()
            east.disconnect()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_lab = "lab" in item.fixturenames
        # One process has the lab to itself. The other runs, meanwhile, the tests that need none.
        item.add_marker(pytest.mark.xdist_group("lab" if needs_lab else "no-lab"))
        # So that a new test cannot slow `make test` by accident.
        if needs_lab and not item.get_closest_marker("main_path"):
            item.add_marker(pytest.mark.long)
    # The second cluster would slow every test after it.
    items.sort(key=lambda item: "east" in item.fixturenames)


def pytest_runtest_setup(item):
    if item.get_closest_marker("made_up_hardware") and not choose_lab().made_up_hardware:
        pytest.skip("needs made-up hardware, and kind's nodes have only the machine's")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (lab := (getattr(item, "funcargs", None) or {}).get("lab")):
        for title, logs in (("lab components", lab.component_logs), ("hostfit's pods", lambda: pod_logs(lab))):
            try:
                report.sections.append((title, logs()))
            except (LabError, OSError) as error:
                report.sections.append((title, f"Cannot be read: {error}"))
    return report


@pytest.fixture
def kit(lab, request):
    """Helpers for one test, which starts with a live agent on each node. What it made is removed after it."""
    if request.node.get_closest_marker("needs_dra") and kubernetes.minor() < 34:
        pytest.skip("Kubernetes has DRA from 1.34")
    kit = Kit(lab)
    kit.clear()
    kit.keep_agents()
    yield kit
    kit.clear()


@pytest.fixture
def there(east, kit):
    """The same helpers for the second cluster, which has a policy, and so the scheduler `hostfit`."""
    there = Kit(east)
    east.mend()
    there.clear()
    there.keep_agents()
    yield there
    east.mend()
    kit.clear()
    there.clear()
