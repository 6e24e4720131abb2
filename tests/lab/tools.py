"""Fetches the programs that the lab runs beside Kubernetes."""

import asyncio
import functools
import platform
import shutil
import tempfile
from pathlib import Path

from tests.lab.paths import CACHE, SEARCH_PATH, TOOLS
from tests.lab.shell import LabError, link, locked, read, run, step, write

HELM = "kubernetes-helm=4.2"  # From 4.0 on, --wait uses kstatus, as Flux does.

# Program: the Debian package that installs it. None of these starts a service.
INSTALLED = {
    "buildah": "buildah",
    "ip": "iproute2",
    "losetup": "mount",
    "mkfs.btrfs": "btrfs-progs",
    "mkfs.ext4": "e2fsprogs",
    "mkfs.xfs": "xfsprogs",
    "mmdebstrap": "mmdebstrap",
    "nft": "nftables",
    "nsenter": "util-linux",
    "pkill": "procps",
    "update-ca-certificates": "ca-certificates",
}
# Unpacked into the cache instead: installing them would start a containerd service, or push out Docker's.
UNPACKED = ["busybox-static", "containernetworking-plugins", "runc"]
# containerd 1.7 has CDI, and etcd 3.5 streams lists. Both run on Debian 12, as Debian 13's runc does not.
FROM_TRIXIE = ["containerd", "etcd-client", "etcd-server"]
CNI_PLUGINS = TOOLS / "debian/usr/lib/cni"
# Tests run in two processes, and apt fails rather than waits while another updates its lists.
_APT_LOCK = CACHE / "tools.lock"


def ensure():
    """Get whatever is missing."""
    with locked(_APT_LOCK):
        missing = sorted({package for name, package in INSTALLED.items() if not shutil.which(name, path=SEARCH_PATH)})
        wanted = " ".join(UNPACKED + FROM_TRIXIE)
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
            _link_programs()
            write(TOOLS / "contents", wanted)
    lvm_command()


@functools.cache
def _update_package_lists():
    with step("Updating apt's package lists"):
        run("apt-get", "update", timeout=600, check=False)


def install_from_conda_forge(specs, prefix):
    import rattler.exceptions

    async def install():
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)

    with step(f"Fetching conda-forge's {', '.join(specs)} into {prefix}"):
        try:
            asyncio.run(install())
        except rattler.exceptions.SolverError as error:
            raise LabError(f"conda-forge lacks what the lab asked for. {error}") from None


def conda_programs(name, *specs):
    """The directory with the programs of these conda-forge packages, which are fetched when first asked for."""
    folder = TOOLS / name
    with locked(CACHE / f"{name}.lock"):
        if read(folder / "contents") != " ".join(specs):
            install_from_conda_forge(specs, folder)
            write(folder / "contents", " ".join(specs))
    return folder / "bin"


def _unpack_debian_packages():
    names = ", ".join(UNPACKED + FROM_TRIXIE)
    with step(f"Unpacking Debian's {names} into {TOOLS}"), tempfile.TemporaryDirectory() as downloads:
        run("apt-get", "download", *UNPACKED, cwd=downloads, timeout=1200)
        run("apt-get", *_trixie_options(Path(downloads, "apt")), "download", *FROM_TRIXIE, cwd=downloads, timeout=1200)
        _extract(downloads, TOOLS / "debian")


def _trixie_options(folder):
    """Options that point apt at Debian 13 on the machine's mirror, with package lists of its own in `folder`."""
    mirrors = run("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian").stdout.split()
    if not mirrors:
        return []  # another distribution, whose own packages must do
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    write(folder / "sources.list", f"deb [signed-by={keyring}] {mirrors[0]} trixie main\n")
    (folder / "lists/partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder,
    }
    options = [f"--option={name}={value}" for name, value in settings.items()]
    run("apt-get", *options, "update", "--error-on=any", timeout=600)
    return options


def _extract(downloads, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for package in Path(downloads).glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder)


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
                _extract(downloads, folder)
                write(folder / "contents", " ".join(packages))
    return folder


def helm_program():
    return conda_programs("helm", HELM) / "helm"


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
    shutil.rmtree(TOOLS / "bin", ignore_errors=True)
    for folder in ("debian/bin", "debian/usr/bin", "debian/usr/sbin"):
        for program in (TOOLS / folder).glob("*"):
            if program.exists():
                link(TOOLS / "bin" / program.name, program)
    link(TOOLS / "bin/grpcurl", conda_programs("grpcurl", "grpcurl") / "grpcurl")


def architecture():
    """This machine's architecture, as Go and image indexes spell it."""
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
