"""Fetches the programs that the lab runs."""

import asyncio
import functools
import platform
import shutil
import tempfile
from pathlib import Path

from tests.lab.paths import CACHE, SEARCH_PATH, TOOLS
from tests.lab.shell import LabError, link, locked, read, run, step, write

KUBERNETES = "1.34.3"
CLIENTS = [f"kubernetes-client={KUBERNETES}", "grpcurl"]
SERVERS = [f"kubernetes-server={KUBERNETES}", "etcd=3.4"]
HELM = "kubernetes-helm=4.2"  # From 4.0 on, --wait uses kstatus, as Flux does.

# Program: the Debian package that installs it. None of these starts a service.
INSTALLED = {
    "buildah": "buildah",
    "ip": "iproute2",
    "losetup": "mount",
    "mkfs.ext4": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "nft": "nftables",
    "nsenter": "util-linux",
    "pkill": "procps",
    "update-ca-certificates": "ca-certificates",
}
# Unpacked into the cache instead: installing them would start a containerd service, or push out Docker's.
UNPACKED = ["busybox-static", "containerd", "containernetworking-plugins", "runc"]
CNI_PLUGINS = TOOLS / "debian/usr/lib/cni"
# Tests run in two processes, and apt fails rather than waits while another updates its lists.
_APT_LOCK = CACHE / "tools.lock"


def ensure():
    """Get whatever is missing."""
    with locked(_APT_LOCK):
        missing = sorted({package for name, package in INSTALLED.items() if not shutil.which(name, path=SEARCH_PATH)})
        wanted = " ".join(CLIENTS + SERVERS + UNPACKED)
        stale = read(TOOLS / "contents") != wanted
        if missing or stale:
            if not shutil.which("apt-get"):
                raise LabError("The namespace lab gets its programs with apt-get. Elsewhere, use LAB=kind.")
            _update_package_lists()
        if missing:
            with step(f"Installing Debian's {', '.join(missing)}"):
                options = ["--yes", "--no-install-recommends", "--no-remove", "-o", "DPkg::Lock::Timeout=300"]
                run("apt-get", "install", *options, *missing, timeout=1200, env={"DEBIAN_FRONTEND": "noninteractive"})
        if stale:
            _unpack_debian_packages()
            install_from_conda_forge(CLIENTS + SERVERS, TOOLS / "conda")
            _link_programs()
            write(TOOLS / "contents", wanted)
    lvm_command()


@functools.cache
def _update_package_lists():
    with step("Updating apt's package lists"):
        run("apt-get", "update", timeout=600, check=False)


def install_from_conda_forge(specs, prefix):
    import rattler

    async def install():
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)

    with step(f"Fetching conda-forge's {', '.join(specs)} into {prefix}"):
        asyncio.run(install())


def _unpack_debian_packages():
    with step(f"Unpacking Debian's {', '.join(UNPACKED)} into {TOOLS}"), tempfile.TemporaryDirectory() as downloads:
        run("apt-get", "download", *UNPACKED, cwd=downloads, timeout=1200)
        shutil.rmtree(TOOLS / "debian", ignore_errors=True)
        (TOOLS / "debian").mkdir(parents=True)
        for package in Path(downloads).iterdir():
            run("dpkg-deb", "--extract", package, TOOLS / "debian")


def unpacked(name, *packages):
    """A folder with these Debian packages, and those of their dependencies that the machine lacks."""
    folder = TOOLS / name
    with locked(_APT_LOCK):
        if read(folder / "contents") != " ".join(packages):
            _update_package_lists()
            with step(f"Unpacking Debian's {', '.join(packages)}"), tempfile.TemporaryDirectory() as downloads:
                plan = run("apt-get", "install", "--simulate", "--no-install-recommends", *packages).stdout
                needed = {line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")}
                run("apt-get", "download", *sorted(needed.union(packages)), cwd=downloads, timeout=1200)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                for package in Path(downloads).iterdir():
                    run("dpkg-deb", "--extract", package, folder)
                write(folder / "contents", " ".join(packages))
    return folder


def helm_program():
    """Fetched when first asked for, since few tests need it."""
    folder = TOOLS / "helm"
    with locked(CACHE / "helm.lock"):
        if read(folder / "contents") != HELM:
            install_from_conda_forge([HELM], folder)
            write(folder / "contents", HELM)
    return folder / "bin/helm"


def library_path(folder):
    return ":".join(f"{folder}/{lib}/{platform.machine()}-linux-gnu" for lib in ("lib", "usr/lib"))


def lvm_command():
    """A shell command that runs lvm. Installing it would add services and udev rules to the machine."""
    folder = unpacked("lvm", "lvm2")
    program = next(path for path in (folder / "usr/sbin/lvm", folder / "sbin/lvm") if path.exists())
    return f"env LD_LIBRARY_PATH={library_path(folder)} {program}"


def promtool():
    """The machine's, or Debian's. Installing that would start a server, and conda-forge's package lacks it."""
    return shutil.which("promtool") or unpacked("prometheus", "prometheus") / "usr/bin/promtool"


def _link_programs():
    for folder in ("debian/bin", "debian/usr/bin", "debian/usr/sbin", "conda/bin"):
        for program in (TOOLS / folder).glob("*"):
            if program.exists():
                link(TOOLS / "bin" / program.name, program)


def architecture():
    """This machine's architecture, as Go and image indexes spell it."""
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
