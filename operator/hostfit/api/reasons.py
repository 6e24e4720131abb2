"""Reason codes, by which one hostfit process tells another what kind of problem a message describes.

Code branches on the reason and never on the message, so that messages can be reworded. The first release sends no
codes and matches on messages instead. It runs beside this version during an upgrade and in other clusters, so its
sentences are kept here: this version still recognises them, and still includes them in what it sends.
"""

# status.agent.reason of a TopologyStatus.
PODRESOURCES_UNREACHABLE = "PodResourcesUnreachable"
KUBELET_STARTING = "KubeletStarting"
CHECKPOINT_UNREADABLE = "CheckpointUnreadable"
REPORT_REFUSED = "ReportRefused"
REPORT_UNREADABLE = "ReportUnreadable"

# status.resources[].errorReason.
REGISTRATION_REFUSED = "RegistrationRefused"
KUBELET_UNREACHABLE = "KubeletUnreachable"
DRIVER_NOT_REGISTERED = "DriverNotRegistered"
SLICES_REFUSED = "SlicesRefused"

# status.storage.disks[].reason. Full and Yielded are in `hostfit.api.disks`.
DISK_ABSENT = "Absent"
NO_MATCH = "NoMatch"
NOT_MOUNT_POINT = "NotMountPoint"
HAS_SIGNATURE = "HasSignature"
HAS_PARTITIONS = "HasPartitions"

# The extender can reach a pod's PodScheduled condition only through kube-scheduler's message, so this code goes into
# the text, in parentheses.
AWAITING_REPORT = "AwaitingReport"

RELEASED_TEXT = {
    PODRESOURCES_UNREACHABLE: "PodResources socket",
    REGISTRATION_REFUSED: "refuses",
    DISK_ABSENT: "it is absent",
    NO_MATCH: "nothing matches it",
    NOT_MOUNT_POINT: "it is not a mount point",
    HAS_SIGNATURE: "it holds a signature",
    HAS_PARTITIONS: "it has partitions",
    AWAITING_REPORT: "waiting for the node to report the pods that are on their way to it",
}
"""What the first release sends and looks for. A disk's message must start with it, and others must contain it."""

_RELEASED_DISK_REASONS = (DISK_ABSENT, NO_MATCH, NOT_MOUNT_POINT, HAS_SIGNATURE, HAS_PARTITIONS)


class Problem(str):
    """A message that carries its reason code from where a problem is found to where it is reported."""

    reason: str

    def __new__(cls, message: str, reason: str = "") -> "Problem":
        problem = super().__new__(cls, message)
        problem.reason = reason
        return problem


def reason_of(message: str | None) -> str | None:
    """The code of a Problem, or None for any other message."""
    return message.reason if isinstance(message, Problem) else None


def released_problem(reason: str, detail: str = "") -> Problem:
    """A problem in the words that the first release recognises."""
    return Problem(RELEASED_TEXT[reason] + detail, reason)


def has_reason(wanted: str, reason: str | None, message: str) -> bool:
    """Whether a reported problem has this reason. The message counts only if the sender gave no code."""
    return reason == wanted if reason else RELEASED_TEXT[wanted] in message


def disk_reason(reason: str | None, message: str) -> str | None:
    """A reported disk's reason. The message counts only if the sender gave no code."""
    return reason or next((code for code in _RELEASED_DISK_REASONS if message.startswith(RELEASED_TEXT[code])), None)


def awaiting_report_message() -> str:
    return f"{RELEASED_TEXT[AWAITING_REPORT]} ({AWAITING_REPORT})"


def is_awaiting_report(scheduler_message: str) -> bool:
    """Whether the extender refused a node only because that node has yet to report its newest pods."""
    return f"({AWAITING_REPORT})" in scheduler_message or RELEASED_TEXT[AWAITING_REPORT] in scheduler_message
