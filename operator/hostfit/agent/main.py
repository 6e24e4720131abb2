"""The agent's process. It loads in three steps, so that the kubelet never waits for code that it does not need."""

import asyncio
import posixpath

from hostfit.agent.deviceplugin.head_start import serve_saved_lists
from hostfit.agent.node_lock import acquire_node_lock
from hostfit.agent.options import AgentOptions
from hostfit.api import names
from hostfit.concurrency.waiting import wait_until

HEAD_START_SECONDS = 0.5


async def run(options: AgentOptions, stopping: asyncio.Event) -> None:
    await acquire_node_lock(options.device_plugin_dir, stopping.is_set)
    if stopping.is_set():
        return
    head_starts = await serve_saved_lists(options)
    from hostfit.process_memory import skip_archive_formats, skip_pydantic_plugins, without_system_certificates

    skip_archive_formats()
    from hostfit.agent.context import AgentContext
    from hostfit.agent.deviceplugin.manager import ResourceManager

    skip_pydantic_plugins()
    context = AgentContext(options)
    resources = ResourceManager(context, head_starts)
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(part.run()) for part in (context.watcher, context.keeper, context.cdi, resources)]
        running += [tasks.create_task(context.hardware.run()), tasks.create_task(context.state.run(stopping.set))]
        # After a reboot, pods fail while devices are missing. So register the saved resources before the slow imports.
        await wait_until(lambda: resources.all_registered, HEAD_START_SECONDS)
        with without_system_certificates():
            from hostfit.agent.apiserver import follow_cluster
        from hostfit.agent.podresources.proxy import PodResourcesProxy

        kubelet = posixpath.join(options.kubelet_root, names.KUBELET_PODRESOURCES)
        proxy = PodResourcesProxy(kubelet, options.podresources_socket, options.podresources_group, options.host_root)
        running.append(tasks.create_task(proxy.keep_running()))
        if await follow_cluster(context, resources, proxy, stopping):
            from hostfit.agent.cleanup import remove_run_files

            await resources.withdraw_all()
            remove_run_files(options.run_dir, options.cdi_dir)
            context.erase_records()
        for task in running:
            task.cancel()
