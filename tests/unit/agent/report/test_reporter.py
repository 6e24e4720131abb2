import asyncio
import json
from unittest.mock import AsyncMock, Mock

from hostfit.agent.report import reporter
from hostfit.api.kubelet import KubeletSettings


async def test_the_version_is_read_again_after_a_kubelet_restarts_before_its_node_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(reporter, "VERSION_RECHECK_SECONDS", 0.01)
    monkeypatch.setattr(reporter, "learn_settings", AsyncMock(return_value=KubeletSettings(source="configz")))
    versions = ["v1.35.6", "v1.35.6", "v1.36.2"]
    nodes = [json.dumps({"metadata": {}, "status": {"nodeInfo": {"kubeletVersion": one}}}) for one in versions]
    parts, statuses = Mock(), Mock()
    parts.options.host_root, parts.options.kubelet_root, parts.options.node = str(tmp_path), "/k", "n"
    statuses.client.request = AsyncMock(side_effect=nodes)
    subject = reporter.StatusReporter(parts, Mock(), statuses)

    async def version():
        return (await subject._read_node())[1].version

    assert await version() == "v1.35.6"
    subject._kubelet_restarted()
    assert await version() == "v1.35.6"
    await asyncio.sleep(0.02)
    assert [await version(), await version()] == ["v1.36.2", "v1.36.2"]


async def test_a_resource_that_moved_to_dra_shows_as_empty_until_the_node_has_none_of_it():
    parts, resources, statuses = Mock(), Mock(), Mock()
    parts.options.node, parts.keeper.books.resources = "n", frozenset({"a.io/moved", "a.io/plugin"})
    resources.served = {
        name: Mock(uses_dra=name != "a.io/plugin") for name in ("a.io/moved", "a.io/plugin", "a.io/new")
    }
    nodes = [json.dumps({"status": {"allocatable": {"a.io/moved": amount}}}) for amount in ("3", "0")]
    statuses.client.request = AsyncMock(side_effect=nodes)
    subject, found = reporter.StatusReporter(parts, resources, statuses), []
    for _ in range(3):
        await subject._find_left_to_dra()
        found.append(set(subject._left_to_dra))
    assert found == [set(), {"a.io/moved"}, {"a.io/moved"}]
