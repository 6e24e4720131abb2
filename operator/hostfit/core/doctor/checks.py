"""Runs all checks."""

from hostfit.core.doctor.diagnoses import Diagnosis, error, grouped, note
from hostfit.core.doctor.facts import ClusterFacts
from hostfit.core.doctor.hosts import check_hosts
from hostfit.core.doctor.install import INSTALL, check_install
from hostfit.core.doctor.nodes import check_node
from hostfit.core.doctor.pods import check_pods
from hostfit.core.doctor.refusals import check_refusals
from hostfit.core.doctor.requests import check_requests
from hostfit.core.doctor.resources import check_resources
from hostfit.core.doctor.server import check_server
from hostfit.core.doctor.virtual_nodes import check_logs_route, check_virtual_nodes
from hostfit.core.doctor.volumes import check_volumes


def diagnose(facts: ClusterFacts) -> list[Diagnosis]:
    if not facts.is_installed:
        absent = error("NotInstalled", "hostfit is not installed in this cluster", f"Install it: {INSTALL}")
        return grouped([*check_server(facts.server_version), absent])
    diagnoses = [*check_server(facts.server_version), *check_refusals(facts), *check_install(facts)]
    versions = {node.metadata.name: node.status.node_info.kubelet_version for node in facts.nodes or ()}
    for reported in facts.statuses or ():
        node = reported.model_copy(update={"status": reported.status.with_kubelet_version(versions.get(reported.name))})
        diagnoses += check_node(node, with_warnings=facts.devices is None)
    diagnoses += [*check_resources(facts), *check_volumes(facts), *check_pods(facts), *check_requests(facts)]
    diagnoses += check_hosts(facts)
    diagnoses += [*check_virtual_nodes(facts), *check_logs_route(facts)]
    if facts.withheld:
        remedy = "To run the checks that need these, use an identity with more RBAC permissions."
        diagnoses.append(note("NotChecked", "you may not read everything", remedy, *facts.withheld))
    return grouped(diagnoses)
