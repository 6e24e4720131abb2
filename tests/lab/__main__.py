"""The lab's command line, which the Makefile calls."""

import argparse
import sys

from tests.lab.choice import choose_lab
from tests.lab.demo import demo
from tests.lab.east import East
from tests.lab.install import switch_csi
from tests.lab.shell import LabError, say, step


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description="A local cluster with hostfit in it.")
    parser.add_argument("action", choices=["up", "down", "demo", "logs"])
    parser.add_argument("--no-install", action="store_true", help="start the cluster without hostfit")
    parser.add_argument("--no-csi", action="store_true", help="do not add the CSI component")
    parser.add_argument("--clusters", type=int, choices=[1, 2], default=1, help="2 adds the cluster east")
    arguments = parser.parse_args()
    lab = choose_lab()
    if arguments.action == "down":
        with step("Removing the lab, and checking that nothing of it stays"):
            lab.down()
    elif arguments.action == "logs":
        print(lab.component_logs())
    else:
        east = East(lab)
        if arguments.clusters == 2 and not lab.made_up_hardware:
            raise LabError("A second cluster needs the namespace lab: root on Linux.")
        lab.up(with_hostfit=not arguments.no_install)
        if arguments.action == "up" and not (arguments.no_install or arguments.no_csi):
            with step("Adding the CSI component"):
                switch_csi(lab, True)
        if arguments.clusters == 2 or east.is_running():
            east.up(with_hostfit=not arguments.no_install)
        if arguments.action == "demo":
            demo(lab)
            print(flush=True)
        say("Up, until `make lab-down`. To use it: export KUBECONFIG=$PWD/.lab/kubeconfig PATH=$PWD/.lab/bin:$PATH")


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit("lab: Interrupted. `make lab-down` removes what was started.")
