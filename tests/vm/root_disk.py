"""The guest's system: Debian with its kernel, systemd, udev and lvm2. It is made once and never written to."""

import hashlib
import platform
import shutil
import tempfile
from pathlib import Path

from tests.lab.build import apt_sources
from tests.lab.paths import CACHE
from tests.lab.shell import locked, read, run, step, write

FOLDER = CACHE / "vm"
DISK, KERNEL, INITRD = FOLDER / "root.img", FOLDER / "vmlinuz", FOLDER / "initrd.img"
PACKAGES = [
    *("linux-image-amd64", "initramfs-tools", "systemd-sysv", "dbus", "udev", "qemu-guest-agent"),
    *(
        "lvm2",
        "thin-provisioning-tools",
        "e2fsprogs",
        "xfsprogs",
        "mount",
        "iproute2",
        "nftables",
        "procps",
        "libseccomp2",
    ),
    *("python3", "libstdc++6"),
]
FILES = {
    # Emulated, unpacking the usual initramfs takes longer than the rest of the boot.
    "etc/initramfs-tools/conf.d/small": "MODULES=list\nCOMPRESS=gzip\nRESUME=none\n",
    "etc/initramfs-tools/modules": "virtio_pci\nvirtio_blk\next4\ncrc32c_generic\n",
    "etc/fstab": "LABEL=root / ext4 defaults 0 0\nLABEL=payload /srv ext4 defaults 0 0\n",
    "etc/hostname": "vm\n",
    "etc/hosts": "127.0.0.1 localhost vm\n",
    "etc/resolv.conf": "",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
    "etc/systemd/system.conf.d/slow.conf": "[Manager]\nDefaultTimeoutStartSec=600\nDefaultDeviceTimeoutSec=600\n",
}
MASKED = ["apt-daily.timer", "apt-daily-upgrade.timer", "e2scrub_reap.service", "getty.target", "ldconfig.service"]


def ensure():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    wanted = hashlib.sha256(repr((suite, PACKAGES, FILES, MASKED)).encode()).hexdigest()
    with locked(CACHE / "vm.lock"):
        if read(FOLDER / "contents") == wanted:
            return
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        with step(f"Making the guest's disk from {suite}, once"), tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            _build(suite, Path(scratch))
        write(FOLDER / "contents", wanted)


def _build(suite, scratch):
    root, own = scratch / "root", scratch / "own"
    for name, text in FILES.items():
        write(own / name, text)
    (own / "etc/systemd/system").mkdir()
    for unit in MASKED:
        (own / "etc/systemd/system" / unit).symlink_to("/dev/null")
    options = [
        "--variant=essential",
        "--include=" + ",".join(PACKAGES),
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=force-confold",
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")),
        f"--essential-hook=sync-in {own} /",
    ]
    run("unshare", "--mount", "mmdebstrap", *options, suite, root, *apt_sources(suite), timeout=3600)
    # mmdebstrap empties the machine's ID at its end, and leaves this machine's name and resolver.
    for name, text in FILES.items():
        write(root / name, text)
    shutil.move(next(root.glob("boot/vmlinuz-*")), KERNEL)
    shutil.move(next(root.glob("boot/initrd.img-*")), INITRD)
    make_filesystem(DISK, "root", root, "4G")


def make_filesystem(disk, label, folder, size):
    # The file is sparse, so there is nothing for the guest's kernel to zero later.
    options = "lazy_itable_init=0,assume_storage_prezeroed=1"
    run("mkfs.ext4", "-q", "-L", label, "-E", options, "-d", folder, disk, size, timeout=900)
