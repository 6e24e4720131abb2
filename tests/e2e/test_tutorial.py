"""The tutorial's commands work as written, and print what the page shows."""

import re
from functools import partial
from itertools import zip_longest

import pytest

from tests.e2e.kit import Kit
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import run, wait_for
from tests.manual import tokens

pytestmark = pytest.mark.made_up_hardware


def tutorial_steps():
    """Each `sh` block of the page, with the `text` block that follows it, or None."""
    blocks = [token for token in tokens(CHECKOUT / "docs/tutorial.md") if token.type == "fence"]
    return [
        (block.content, following.content if following and following.info == "text" else None)
        for block, following in zip_longest(blocks, blocks[1:])
        if block.info == "sh"
    ]


def comparable(output):
    """The words of each line, without what differs between runs: ages, and the node that a pod was bound to."""
    output = re.sub(r" (\d+[ms])+$", " AGE", output, flags=re.MULTILINE)
    output = re.sub(r"bound to node-\d", "bound to NODE", output)
    return [line.split() for line in output.splitlines()]


def only_the_install_is_left(lab):
    assert lab.list("hpd") + lab.list("tp") + lab.list("ts") + lab.list("Pod", "default") == []
    assert lab.list("Pod", NAMESPACE, "app.kubernetes.io/managed-by=hostfit-operator") == []
    return True


@pytest.fixture
def empty_lab(lab):
    """The lab as a reader finds it. The `kit` fixture would add a TopologyPolicy."""
    kit = Kit(lab)
    kit.clear(keep=())
    wait_for("an empty cluster", partial(only_the_install_is_left, lab))
    yield lab
    kit.clear(keep=())


def test_the_tutorial_works_as_written(empty_lab):
    (set_up, _), *steps = tutorial_steps()
    # The `lab` fixture has started the cluster. The other lines set variables, which every later step needs.
    start_lab, exports = set_up.split("\n", 1)
    assert start_lab == "make lab-up"

    def shell(commands):
        return run("bash", "-e", "-c", exports + commands, cwd=CHECKOUT).stdout

    def prints(commands, shown):
        output = shell(commands)
        assert comparable(output) == comparable(shown), output
        return output

    for commands, shown in steps:
        if shown is None:
            output = shell(commands)
        else:
            # These commands only read, and a node's report may lag a moment behind the step before.
            output = wait_for(f"the page's output of {commands}", partial(prints, commands, shown), timeout=20)
        print(f"$ {commands}{output}")  # With `pytest -s`, this is the text for updating the page.

    wait_for("the clean-up to leave nothing", partial(only_the_install_is_left, empty_lab))
