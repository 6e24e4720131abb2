"""Boots Debian's kernel in software emulation, without a network, and runs guest.py there.

The guest has this machine's files read-only, and two blank disks of its own.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab import tools
from tests.lab.paths import CHECKOUT, TOOLS
from tests.lab.shell import run, write

PASSED = "All checks passed."
MODULES = ["virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "dm-mod", "dm-snapshot", "crc32c_generic", "ext4"]
INIT = """#!/busybox sh
for module in {modules}; do /busybox insmod /$module; done
/busybox mkdir /new
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 root /new
/busybox mount -t proc proc /new/proc
/busybox mount -t sysfs sysfs /new/sys
/busybox mount -t devtmpfs dev /new/dev
for folder in run mnt var/lib usr/local/sbin; do /busybox mount -t tmpfs tmpfs /new/$folder; done
/busybox cp -a /sbin/* /new/usr/local/sbin/
/busybox cp -a /udev /new/run/
export PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run PYTHONPATH={checkout}/operator:{checkout}
exec /busybox switch_root /new /bin/sh -c '{python} -m tests.qemu.guest; echo o > /proc/sysrq-trigger; sleep 60'
"""


def modules_in_order(kernel):
    files = {path.name.partition(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko")}
    ordered = {}

    def add(name):
        if path := files.get(name.replace("-", "_")):
            for needed in re.search(rb"depends=([^\0]*)", path.read_bytes())[1].decode().split(","):
                add(needed)
            ordered[path] = None

    for name in MODULES:
        add(name)
    return list(ordered)


def write_programs(root):
    """lvm, and udev with lvm's rules: on a node it is udev that makes /dev/GROUP/VOLUME."""
    folder = tools.unpacked("guest", "lvm2", "dmsetup", "udev")
    environment = f"LD_LIBRARY_PATH={tools.library_path(folder)} LVM_SYSTEM_DIR=/run/lvm-home"
    for name in ("lvm", "dmsetup", "udevadm"):
        program = next(folder.glob(f"**/*bin/{name}"))
        write(root / "sbin" / name, f'#!/bin/sh\n{environment} exec {program} "$@"\n', 0o755)
    # udevadm is the daemon when it is called so.
    write(root / "sbin/udevd", f'#!/bin/bash\n{environment} exec -a systemd-udevd {program} "$@"\n', 0o755)
    for rules in folder.glob("**/udev/rules.d/*.rules"):
        text = re.sub(r"(/usr)?/sbin/(dmsetup|lvm)\b", r"/usr/local/sbin/\2", rules.read_text())
        if re.search("-dm|56-lvm|60-persistent-storage.rules", rules.name):
            write(root / "udev/rules.d" / rules.name, text)


def write_initramfs(folder, kernel):
    root, modules = folder / "root", modules_in_order(kernel)
    init = INIT.format(modules=" ".join(path.name for path in modules), checkout=CHECKOUT, python=sys.executable)
    write(root / "init", init, 0o755)
    write_programs(root)
    for path in (*modules, TOOLS / "bin/busybox"):
        shutil.copy(path, root)
    run("sh", "-c", "find . | ./busybox cpio -o -H newc > ../initramfs", cwd=root)
    return folder / "initramfs"


def main():
    tools.ensure()
    qemu = tools.unpacked("qemu", "qemu-system-x86", "seabios", "linux-image-amd64")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        command = [
            *("env", f"LD_LIBRARY_PATH={tools.library_path(qemu)}"),
            f"QEMU_MODULE_DIR={qemu}/usr/lib/x86_64-linux-gnu/qemu",
            *(qemu / "usr/bin/qemu-system-x86_64", "-L", qemu / "usr/share/qemu", "-L", qemu / "usr/share/seabios"),
            *("-accel", "tcg", "-m", "768", "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio"),
            *("-no-reboot", "-kernel", next(qemu.glob("boot/vmlinuz-*")), "-initrd", write_initramfs(folder, qemu)),
            *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
            *("-virtfs", "local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap"),
        ]
        for name in ("group", "raw"):
            run("truncate", "-s", "64M", folder / name)
            command += ["-drive", f"file={folder / name},format=raw,if=none,id={name},cache=unsafe"]
            command += ["-device", f"virtio-blk-pci,drive={name},serial={name}"]
        passed = False
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace") as machine:
            for line in machine.stdout:
                print(line, end="", flush=True)
                passed = passed or line.strip() == PASSED
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
