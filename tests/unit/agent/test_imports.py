"""The agent runs on every node, so each module that it imports costs memory on all of them."""

import subprocess
import sys

NEVER = ("kopf", "aiohttp.web", "yaml", "hostfit.controller", "hostfit.core.admission", "hostfit.core.scheduling")


def imported_by(module):
    script = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_agent_sends_its_saved_lists_without_the_models():
    assert imported_by("hostfit.agent.main") & {"pydantic", "hostfit.host", "hostfit.agent.devices"} == set()


def test_the_agent_serves_devices_without_the_api_client():
    assert imported_by("hostfit.agent.deviceplugin.manager") & {"aiohttp", "prometheus_client", *NEVER} == set()


def test_the_running_agent_loads_neither_the_operator_nor_the_scheduler():
    assert imported_by("hostfit.agent.apiserver") & set(NEVER) == set()


def test_dra_and_the_runtimes_client_are_loaded_only_when_a_resource_needs_them():
    assert imported_by("hostfit.agent.apiserver") & {"hostfit.agent.dra", "hostfit.rpc.cri_pb2"} == set()


def test_pydantic_works_without_looking_for_plugins():
    script = "import sys, hostfit.process_memory as memory; memory.skip_pydantic_plugins()"
    script += "; from hostfit.api.base import Owner; print(Owner(uid='u').uid, 'importlib.metadata' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "u False\n"


def test_the_agent_loads_no_compression_library_for_archives():
    script = "import sys, hostfit.agent.main, hostfit.process_memory as memory; memory.skip_archive_formats()"
    script += "; import hostfit.agent.apiserver; sys.exit('_lzma' in sys.modules or '_bz2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
