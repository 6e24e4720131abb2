"""The guest's emulated hardware, as QEMU's arguments."""

from tests.lab.shell import run

ZONES = {0: {0, 1}, 1: {2, 3}}  # the CPUs of each
STICK = {"vendor": "0403", "product": "6001", "serial": "STICK1"}  # in zone 1
DUAL_PORT_DISK = "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_dual"  # in zone 1, under native multipath
PLAIN_DISK = "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_plain"  # in zone 0
# Serial number: size. The first two are /dev/vda and /dev/vdb.
BLANK_DISKS = {"group": "64M", "raw": "64M", "dual": "512M", "plain": "64M"}


def processors_and_memory():
    # Inside another virtual machine, /dev/kvm may open and then never boot a guest.
    arguments = ["-machine", "q35,accel=tcg,smm=off,sata=off"]
    arguments += ["-cpu", "Nehalem", "-smp", "4,sockets=2,cores=2", "-m", "3G"]
    for zone, cpus in ZONES.items():
        arguments += ["-object", f"memory-backend-ram,id=memory{zone},size=1536M"]
        arguments += ["-numa", f"node,nodeid={zone},cpus={min(cpus)}-{max(cpus)},memdev=memory{zone}"]
    return arguments


def devices(folder):
    """Makes the blank disks in `folder`. What the guest writes to the stick arrives in its file `stick`."""
    arguments = ["-chardev", f"file,id=stick,path={folder}/stick"]
    for name, size in BLANK_DISKS.items():
        run("truncate", "--size", size, folder / f"{name}.img")
        arguments += drive(name, folder / f"{name}.img")
    for device in (
        "virtio-blk-pci,bus=pcie.0,drive=group,serial=group",
        "virtio-blk-pci,bus=pcie.0,drive=raw,serial=raw",
        # A device is in the zone of the host bridge above it.
        "pxb-pcie,bus=pcie.0,id=zone0,bus_nr=64,numa_node=0",
        "pxb-pcie,bus=pcie.0,id=zone1,bus_nr=128,numa_node=1",
        "pcie-root-port,bus=zone0,id=slot1,chassis=1",
        "pcie-root-port,bus=zone1,id=slot2,chassis=2",
        "pcie-root-port,bus=zone1,id=slot3,chassis=3",
        "nvme,bus=slot1,serial=plain,drive=plain",
        "nvme-subsys,id=subsystem,nqn=dual",
        "nvme,bus=slot2,id=dual,serial=dual,subsys=subsystem",
        "nvme-ns,bus=dual,drive=dual,nsid=1,shared=on,uuid=5c0ffee0-0000-4000-8000-000000000001",
        "qemu-xhci,bus=slot3,id=usb",
    ):
        arguments += ["-device", device]
    return arguments


def drive(name, path, *options):
    return ["-drive", ",".join([f"file={path}", "format=raw", "if=none", f"id={name}", "cache=unsafe", *options])]


def stick(port):
    """The arguments of the monitor's `device_add`."""
    properties = {"bus": "usb.0", "port": str(port), "chardev": "stick", "serial": STICK["serial"]}
    return {"driver": "usb-serial", "id": "stick", "always-plugged": True, **properties}
