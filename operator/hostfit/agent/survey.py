"""Surveys a node's device files, and says which resource offers each. It writes nothing, and needs no agent."""

import os

from msgspec.structs import replace

from hostfit.agent.cdi.runtime import RuntimeSilentError, ask_runtime
from hostfit.agent.devices.ids import assign_ids
from hostfit.agent.state import saved_config
from hostfit.agent.state.allocation_files import AllocationRecordFiles
from hostfit.api.names import RUN_DIR, STATE_DIR
from hostfit.api.survey import Offer, Survey
from hostfit.host.devices.discovery import scan_entry
from hostfit.host.devices.grants import in_dev
from hostfit.host.devices.identify import is_still_there
from hostfit.host.devices.survey import survey_files
from hostfit.host.devices.usb_names import UsbNames
from hostfit.host.fs.root import HostRoot


async def survey(root: HostRoot, node: str, kubelet_root: str, pod_uid: str) -> Survey:
    offers = _offers(root, node)
    files = (replace(file, offers=tuple(offers.get(file.path, ()))) for file in survey_files(root, offers))
    try:
        why_no_cdi = await ask_runtime(root, kubelet_root, pod_uid)
    except RuntimeSilentError as error:
        why_no_cdi = str(error)
    return Survey(tuple(files), why_no_cdi)


def _offers(root: HostRoot, node: str) -> dict[str, list[Offer]]:
    """By path under /dev, from the agent's files. A pod may also hold a device whose resource is gone."""
    try:
        state_dir, run_dir = root.local(STATE_DIR), root.local(RUN_DIR)
    except OSError:
        return {}  # The node has never had an agent, or not since it booted.
    names = UsbNames(os.path.join(state_dir, saved_config.USB_NAMES), read_only=True)
    records = AllocationRecordFiles(run_dir).load()
    found: dict[str, dict[tuple[str, str], str | None]] = {}
    for assignment in saved_config.load(state_dir, node) or ():
        resource = assignment.resource_name
        # Other filesystems can hang.
        entries = (entry for entry in assignment.devices if entry.usb or in_dev(entry.path or ""))
        matched = {one.id: one for entry in entries for one in scan_entry(root, entry, names).devices}
        named = assign_ids(list(matched.values()), records.get(resource, {}), lambda *file: is_still_there(root, *file))
        for device in named.devices.values():
            record = records.get(resource, {}).get(device.id)
            for grant in device.grants:
                found.setdefault(grant.host_path, {})[resource, device.id] = record.holder if record else None
    for resource, own in records.items():
        for name, record in own.items():
            for part in record.parts.values():
                if record.holder and not part.is_folder and is_still_there(root, part.path, part.hardware):
                    found.setdefault(part.path, {})[resource, name] = record.holder
    return {path: [Offer(*key, holder) for key, holder in own.items()] for path, own in found.items() if in_dev(path)}
