"""The hardware of the soak's nodes, and the resources that offer it."""

from tests.e2e.claims_kit import storage_class
from tests.e2e.csi_kit import csi_class
from tests.e2e.dra_kit import claim
from tests.e2e.kit import device, policy
from tests.e2e.storage_kit import attach_loop, mount, mount_tmpfs, mount_xfs, pool
from tests.lab import kubernetes

# Devices are files, so that a holder can sign its own and see whether another does. Only sticks are ever pulled.
STICK, PORT = "hostfit.io/stick", "hostfit.io/port"
FOLDERS = {STICK: "/mnt/sticks", PORT: "/mnt/ports"}
# This one goes back and forth between the two APIs, and pods ask for it through both all the time.
RADIO, RADIOS = "hostfit.io/radio", "/mnt/radios"
ALIASES = "/mnt/aliases"
RAW = "hostfit.io/raw"
DISKS = "/dev/disk/by-id/soak-"
SCRATCH, SCRATCH_MIB = "/mnt/scratch", 1024
SCRATCH_AGAIN = f"{SCRATCH}-again"
COPY = "/mnt/copy"
FILES, FILES_MIB = "/mnt/files", 64
REFLINKS, REFLINKS_MIB = "/mnt/reflinks", 96


def entry(path, **fields):
    return {"path": path, "type": "File", "containerPath": "/held", **fields}


def offer(resource, *entries, name=None, **spec):
    """The HostPathDevice of STICK or PORT. Left to its defaults, it is the one that each operation goes back to."""
    entries = entries or [entry(f"{FOLDERS[resource]}/*")]
    return device(name or resource.partition("/")[2], *entries, resourceName=resource, **spec)


def radios(api, *entries):
    return device("radio", *(entries or [entry(f"{RADIOS}/*")]), api=api)


def pools(*more, name="soak", scratch=None, files=None, **spec):
    """The TopologyPolicy, likewise. `scratch` and `files` replace the pools of those names."""
    usual = [scratch or pool("scratch", "Directory", SCRATCH), pool("raw", "Device", f"{DISKS}*")]
    usual.append(files or pool("files", "File", FILES))
    usual.append(pool("csi", "File", REFLINKS, capacity=f"{REFLINKS_MIB}Mi"))
    return policy(name, storagePools=[*usual, *more], **spec)


def has_dra():
    return kubernetes.minor() >= 34


def prepare(kit):
    for node in kit.lab.default_nodes:
        for path in (SCRATCH, COPY):
            mount_tmpfs(kit, node, path, f"{SCRATCH_MIB}M")
        mount_tmpfs(kit, node, FILES, f"{FILES_MIB}M")
        mount_xfs(kit, node, REFLINKS, "400M")
        mount(kit, node, SCRATCH_AGAIN, "--bind", SCRATCH)
        host = kit.scratch(node, *FOLDERS.values(), RADIOS, ALIASES, f"{DISKS}*")
        for folder in (*FOLDERS.values(), RADIOS):
            host.sh(f"mkdir -p {folder} {ALIASES}; cd {folder}; touch 0 1 2")
        for number in range(2):
            attach_loop(kit, node, "16M", link=f"{DISKS}{number}")
    kit.lab.apply(*(storage_class(name, allowVolumeExpansion=True) for name in ("scratch", "raw", "files")))
    kit.lab.apply(csi_class("csi"))
    kit.ready(pools(), *map(offer, FOLDERS))
    if has_dra():
        kit.ready(radios("DRA"))
        claim(kit, "radio", "radio", template=True)
