"""The subcommands that run in hostfit's pods."""

from functools import partial
from typing import Annotated

from typer import Option

from hostfit.api import names
from hostfit.cli.support.flags import (
    Context,
    DevicePluginDir,
    Kubeconfig,
    KubeletRoot,
    LogFormat,
    LogLevel,
    PodResourcesGroup,
    Port,
)
from hostfit.cli.support.log_format import Format, Level, start_logging
from hostfit.cli.support.running import run_process

Csi = Annotated[bool, Option(envvar=names.CSI_VARIABLE, help=f"Also serve the provisioner {names.CSI_DRIVER}.")]


def operator(
    namespace: Annotated[
        str, Option("--namespace", "-n", envvar="HOSTFIT_NAMESPACE", help="hostfit's namespace.")
    ] = names.NAMESPACE,
    pod_name: Annotated[str | None, Option(envvar="HOSTFIT_POD_NAME", help="The operator's own pod.")] = None,
    image: Annotated[str | None, Option(envvar="HOSTFIT_IMAGE", help="Spawned pods' image. Default: its own.")] = None,
    scheduler_image: Annotated[
        str | None,
        Option(envvar="HOSTFIT_SCHEDULER_IMAGE", help="kube-scheduler's image. Default: the cluster's version of it."),
    ] = None,
    kubelet_root: KubeletRoot = names.KUBELET_ROOT,
    device_plugin_dir: DevicePluginDir = names.DEVICE_PLUGIN_DIR,
    podresources_group: PodResourcesGroup = None,
    port: Port = 8080,
    grpc_port: Annotated[
        int, Option(envvar="HOSTFIT_GRPC_PORT", min=1, max=65535, help="The port of GetClusterStatus.")
    ] = 9090,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.JSON,
    replicas: Annotated[
        int,
        Option(envvar="HOSTFIT_REPLICAS", min=1, max=names.MAX_REPLICAS, help="The number of the scheduler's pods."),
    ] = names.REPLICAS,
    logs_route: Annotated[
        bool, Option(envvar=names.LOGS_ROUTE_VARIABLE, help="Serve /logs, which does not check the right to pods/log.")
    ] = True,
    serving_signer: Annotated[
        str, Option(envvar="HOSTFIT_SERVING_SIGNER", help="The signer of the virtual nodes' certificate, or none.")
    ] = names.KUBELET_SIGNER,
    csi: Csi = False,
) -> None:
    """Run the operator."""
    start_logging(log_level, log_format)
    from hostfit.process_memory import without_package, without_system_certificates

    # kopf would load the whole Kubernetes client, for a login and helpers that the operator does not use.
    with without_system_certificates(), without_package("kubernetes"):
        from hostfit.controller.main import run
    from hostfit.controller.install import OperatorOptions
    from hostfit.kube.access import find_access

    options = OperatorOptions(
        namespace=namespace,
        kubelet_root=kubelet_root,
        device_plugin_dir=device_plugin_dir,
        port=port,
        grpc_port=grpc_port,
        pod_name=pod_name,
        image=image,
        podresources_group=podresources_group,
        scheduler_image=scheduler_image,
        log_level=log_level.value,
        log_format=log_format.value,
        replicas=replicas,
        logs_route=logs_route,
        serving_signer=serving_signer,
        csi=csi,
    )
    run_process(partial(run, find_access(kubeconfig, context), options))


def agent(
    node: Annotated[str, Option(envvar="HOSTFIT_NODE", help="The node's name.")],
    node_address: Annotated[str | None, Option(envvar="HOSTFIT_NODE_ADDRESS", help="The kubelet's IP.")] = None,
    pod_uid: Annotated[str, Option(envvar="HOSTFIT_POD_UID", help="The UID of the agent's pod.")] = "",
    host_root: Annotated[str, Option(envvar="HOSTFIT_HOST_ROOT", help="Where the node's root is mounted.")] = "/",
    kubelet_root: KubeletRoot = names.KUBELET_ROOT,
    device_plugin_dir: DevicePluginDir = names.DEVICE_PLUGIN_DIR,
    state_dir: Annotated[
        str, Option(envvar="HOSTFIT_STATE_DIR", help="The agent's state directory.")
    ] = names.STATE_DIR,
    podresources_socket: Annotated[
        str, Option(envvar="HOSTFIT_PODRESOURCES_SOCKET", help="The PodResources socket to serve.")
    ] = names.PODRESOURCES_SOCKET,
    podresources_group: PodResourcesGroup = None,
    port: Port = 8080,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.JSON,
) -> None:
    """Run a node's agent: its device plugins and its report."""
    start_logging(log_level, log_format)
    from hostfit.agent.main import run
    from hostfit.agent.options import AgentOptions

    options = AgentOptions(
        node,
        node_address,
        pod_uid,
        host_root,
        kubelet_root,
        device_plugin_dir,
        state_dir,
        port,
        kubeconfig,
        context,
        podresources_group,
        podresources_socket,
    )
    run_process(partial(run, options))


def disks(
    node: Annotated[str, Option(envvar="HOSTFIT_NODE", help="The node's name.")],
    pod_uid: Annotated[str, Option(envvar="HOSTFIT_POD_UID", help="The UID of its own pod.")] = "",
    host_root: Annotated[str, Option(envvar="HOSTFIT_HOST_ROOT", help="Where the node's root is mounted.")] = "/",
    state_dir: Annotated[str, Option(envvar="HOSTFIT_STATE_DIR", help="hostfit's state directory.")] = names.STATE_DIR,
    port: Port = 8080,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.JSON,
    csi: Csi = False,
    kubelet_root: KubeletRoot = names.KUBELET_ROOT,
) -> None:
    """Report a node's disks, and make and remove its volumes."""
    start_logging(log_level, log_format)
    from hostfit.process_memory import without_system_certificates

    with without_system_certificates():
        from hostfit.disks.main import DisksOptions, run
    from hostfit.kube.access import find_access

    options = DisksOptions(node, pod_uid, host_root, state_dir, port, csi, kubelet_root)
    run_process(partial(run, find_access(kubeconfig, context), options))


def podresources_proxy(
    kubelet_socket: Annotated[
        str, Option(help="The kubelet's PodResources socket.")
    ] = f"{names.KUBELET_ROOT}/{names.KUBELET_PODRESOURCES}",
    listen_socket: Annotated[str, Option(help="The socket to serve.")] = names.PODRESOURCES_SOCKET,
    group: PodResourcesGroup = None,
    port: Annotated[
        int | None,
        Option(envvar="HOSTFIT_PORT", min=1, max=65535, help="The port of the probes and metrics. Default: none."),
    ] = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.JSON,
) -> None:
    """Run the agent's proxy of the kubelet's PodResources API alone."""
    start_logging(log_level, log_format)
    from hostfit.agent.podresources.metrics import run_with_port
    from hostfit.agent.podresources.proxy import PodResourcesProxy

    kubelet_socket, listen_socket = (path.removeprefix("unix://") for path in (kubelet_socket, listen_socket))
    proxy = PodResourcesProxy(kubelet_socket, listen_socket, group)
    run_process(partial(run_with_port, proxy, port) if port else proxy.run_until)


def extender(
    listen: Annotated[
        str, Option(envvar="HOSTFIT_LISTEN", help="Where kube-scheduler calls it. Off loopback this needs TLS.")
    ] = f"127.0.0.1:{names.EXTENDER_PORT}",
    scheduler_name: Annotated[str, Option(help="The schedulerName of the pods that it serves.")] = names.SCHEDULER_NAME,
    tls_cert: Annotated[str | None, Option(help="Its certificate's file.")] = None,
    tls_key: Annotated[str | None, Option(help="Its key's file.")] = None,
    client_ca: Annotated[str | None, Option(help="The CA that must have signed each caller's certificate.")] = None,
    scheduler_lease: Annotated[
        str | None,
        Option(
            metavar="NAMESPACE/NAME", help="Make local volumes while the kube-scheduler in this pod holds this Lease."
        ),
    ] = None,
    port: Port = 8080,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.JSON,
    csi: Csi = False,
) -> None:
    """Run the scheduler extender."""
    start_logging(log_level, log_format)
    from hostfit.process_memory import without_system_certificates

    with without_system_certificates():
        from hostfit.extender.main import run
    from hostfit.extender.options import ExtenderOptions
    from hostfit.kube.access import find_access

    options = ExtenderOptions(listen, port, scheduler_name, tls_cert, tls_key, client_ca, scheduler_lease, csi)
    tls = options.tls()
    run_process(partial(run, find_access(kubeconfig, context), options, tls))
