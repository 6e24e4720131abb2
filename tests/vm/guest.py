"""A virtual machine that is a service of a lab host. It ends with that host, and its files go with the cluster."""

import base64
import shlex
import shutil
import sys

from tests.lab import tools
from tests.lab.paths import CACHE, CHECKOUT, LAB_ID, SEARCH_PATH
from tests.lab.shell import LabError, read, step, wait_for
from tests.vm import channel, hardware, root_disk
from tests.vm.payload import Payload

# The longest wait for anything. Under emulation, programs run 20 to 40 times slower.
PATIENCE = 300
TAP = "to-vm"
KERNEL_OPTIONS = [
    *("root=LABEL=root", "rw", "console=ttyS0", "quiet", "net.ifnames=0", "fsck.mode=skip"),
    *("mitigations=off", "nowatchdog", "init_on_alloc=0", "cryptomgr.notests", "audit=0", "apparmor=0"),
    # Only pinned pods run in zone 1. More busy CPUs than the machine has cores would spin, waiting for each other.
    "isolcpus=domain,managed_irq,2-3",
    # QEMU translates a program again for each address that it is loaded at.
    *("norandmaps", "nokaslr"),
    # Now and then the emulated kernel hangs while it boots. It then boots again.
    *("sysctl.kernel.panic_on_rcu_stall=1", "panic=1"),
]


class Guest:
    """Fill `payload`, and then call `start`. The guest's one cable ends in the host's network."""

    def __init__(self, host):
        self.host = host
        self.folder = host.folder.parent / "vm"
        self.payload = Payload(self.folder / "payload")

    def start(self):
        root_disk.ensure()
        with step("Booting the guest"):
            self.payload.make_disk(self.folder / "payload.img")
            self.host.start("vm", self._command())
            self._wait_for_boot()
            self.run("sh", "-eu", "/srv/install")

    def remove(self):
        """Also removes the guest that a killed run has left."""
        self.host.stop("vm")
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.host.folder / "log/vm.log").unlink(missing_ok=True)

    def reboot(self):
        """Resets the guest with its pods running and its disks mounted. Only what they have written is saved first."""
        with step("Rebooting the guest"):
            before = self.boot_id()
            self.run("sync")
            channel.monitor(self.folder / "monitor", "system_reset")
            self._wait_for_boot(before)

    def boot_id(self, timeout=PATIENCE):
        return self.run("cat", "/proc/sys/kernel/random/boot_id", timeout=timeout).strip()

    def run(self, *command, check=True, timeout=PATIENCE):
        """Runs a program as root in the guest, and returns its output."""
        words = [str(word) for word in command]
        socket, settings = self.folder / "agent", {"PATH": SEARCH_PATH, "LAB_ID": LAB_ID, "LAB_CACHE": CACHE}
        options = {"arg": [*(f"{name}={value}" for name, value in settings.items()), *words], "capture-output": True}
        pid = channel.agent(socket, "guest-exec", timeout, path="env", **options)["pid"]

        def ended():
            status = channel.agent(socket, "guest-exec-status", timeout, pid=pid)
            return status["exited"] and status

        status = wait_for(f"`{shlex.join(words)}` to end in the guest", ended, timeout, interval=1.5)
        output, errors = (
            base64.b64decode(status.get(f"{n}-data", "")).decode(errors="replace") for n in ("out", "err")
        )
        if check and status.get("exitcode") != 0:
            code = status.get("exitcode", f"signal {status.get('signal')}")
            raise LabError(f"`{shlex.join(words)}` exited with {code} in the guest:\n{output}{errors}")
        return output

    def sh(self, script, **options):
        return self.run("sh", "-euc", script, **options)

    def python(self, module, *arguments, **options):
        """Runs a module of the checkout, which `payload.add_checkout` must have brought."""
        return self.run("env", f"--chdir={CHECKOUT}", sys.executable, "-m", module, *arguments, **options)

    def plug_stick(self, port):
        channel.monitor(self.folder / "monitor", "device_add", **hardware.stick(port))

    def unplug_stick(self):
        channel.monitor(self.folder / "monitor", "device_del", id="stick")

    def sent_to_stick(self):
        return read(self.folder / "stick")

    def _wait_for_boot(self, earlier=None):
        self.host.wait_for("the guest to boot", lambda: self.boot_id(timeout=5) != earlier, PATIENCE)

    def _command(self):
        qemu = tools.unpacked("qemu-system", "qemu-system-x86", "seabios")
        return [
            *("env", f"LD_LIBRARY_PATH={tools.library_path(qemu)}", f"TMPDIR={self.folder}"),
            f"QEMU_MODULE_DIR={qemu}/usr/lib/x86_64-linux-gnu/qemu",
            *(qemu / "usr/bin/qemu-system-x86_64", "-L", qemu / "usr/share/qemu", "-L", qemu / "usr/share/seabios"),
            *("-nodefaults", "-display", "none", "-serial", "stdio"),
            *("-kernel", root_disk.KERNEL, "-initrd", root_disk.INITRD, "-append", " ".join(KERNEL_OPTIONS)),
            *hardware.processors_and_memory(),
            *hardware.devices(self.folder),
            *hardware.drive("root", root_disk.DISK, "snapshot=on"),
            *hardware.drive("payload", self.folder / "payload.img"),
            *("-device", "virtio-blk-pci,bus=pcie.0,drive=root", "-device", "virtio-blk-pci,bus=pcie.0,drive=payload"),
            *("-netdev", f"tap,id=lab,ifname={TAP},script=no,downscript=no"),
            *("-device", "virtio-net-pci,bus=pcie.0,netdev=lab,romfile=,mac=02:00:00:00:02:00"),
            *("-qmp", f"unix:{self.folder}/monitor,server=on,wait=off"),
            *("-chardev", f"socket,id=agent,path={self.folder}/agent,server=on,wait=off"),
            *("-device", "virtio-serial-pci,bus=pcie.0"),
            *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
        ]
