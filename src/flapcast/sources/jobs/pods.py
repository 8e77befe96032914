"""A Kubernetes pod: the job that it belongs to, and each time that it ran."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from flapcast.sources.parsing.documents import JsonDict, as_dict, as_dicts, dig
from flapcast.tables.inputs import RUNNING

COMPLETED = "COMPLETED"

# A JobSet's pods also carry the label of a Job, and an MPIJob's launcher too.
_JOB_LABELS = (
    "jobset.sigs.k8s.io/jobset-name",
    "training.kubeflow.org/job-name",
    "volcano.sh/job-name",
    "ray.io/cluster",
    "batch.kubernetes.io/job-name",
    "job-name",
)
_SERVICE_OWNERS = {"DaemonSet", "ReplicaSet", "StatefulSet", "Node"}
_GPU_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu")
_STATES = {
    "NodeLost": "NODE_FAIL",
    "DeletionByPodGC": "NODE_FAIL",
    "DeletionByTaintManager": "NODE_FAIL",
    "Evicted": "PREEMPTED",
    "Preempting": "PREEMPTED",
    "DeadlineExceeded": "TIMEOUT",
    "OOMKilled": "OUT_OF_MEMORY",
}


class Attempt(NamedTuple):
    """One life of a pod's main container."""

    start: datetime
    end: datetime | None
    state: str
    node: str
    gpus: int


def job_of(pod: JsonDict) -> tuple[str, str]:
    """Its namespace and name."""
    labels = as_dict(dig(pod, "metadata", "labels"))
    names = (*map(labels.get, _JOB_LABELS), _owner(pod).get("name"), dig(pod, "metadata", "name"))
    return dig(pod, "metadata", "namespace") or "default", str(next(filter(None, names), ""))


def is_workload(pod: JsonDict) -> bool:
    is_service = _owner(pod).get("kind") in _SERVICE_OWNERS or job_of(pod)[0].startswith("kube-")
    return not is_service or any(map(_gpus, _containers(pod)))


def attempts_of(pod: JsonDict) -> Iterator[Attempt]:
    """The pod remembers one restart. A pod that has not started gives none."""
    node, containers = dig(pod, "spec", "nodeName"), _containers(pod)
    if not (node and containers):
        return
    gpus, name = sum(map(_gpus, containers)), max(containers, key=_gpus).get("name")
    statuses = as_dicts(dig(pod, "status", "containerStatuses"))
    status = next((each for each in statuses if each.get("name") == name), {})
    earlier = as_dict(dig(status, "lastState", "terminated"))
    if start := _time(earlier.get("startedAt")):
        yield Attempt(start, _time(earlier.get("finishedAt")), _exit_state(earlier), node, gpus)
    if (start := _start(pod, status, has_restarted=start is not None)) is not None:
        yield Attempt(
            start, *_outcome(pod, as_dict(dig(status, "state", "terminated"))), node, gpus
        )


def _start(pod: JsonDict, status: JsonDict, has_restarted: bool) -> datetime | None:
    """An evicted pod may have lost its container's times."""
    given = (dig(status, "state", state, "startedAt") for state in ("running", "terminated"))
    if start := next(filter(None, map(_time, given)), None):
        return start
    is_waiting = dig(pod, "status", "phase") == "Pending" or dig(status, "state", "waiting")
    return None if has_restarted or is_waiting else _time(dig(pod, "status", "startTime"))


def _outcome(pod: JsonDict, ended: JsonDict) -> tuple[datetime | None, str]:
    phase, reason = dig(pod, "status", "phase"), dig(pod, "status", "reason")
    conditions = as_dicts(dig(pod, "status", "conditions"))
    disruptions = (each for each in conditions if each.get("type") == "DisruptionTarget")
    disruption = next((each for each in disruptions if each.get("status") == "True"), {})
    if not (ended or disruption or reason in _STATES or phase in ("Failed", "Succeeded")):
        return None, RUNNING
    changes = (_time(each.get("lastTransitionTime")) for each in conditions)
    end = _time(ended.get("finishedAt")) or max(filter(None, changes), default=None)
    if disruption:
        return end, _STATES.get(str(disruption.get("reason")), "PREEMPTED")
    if reason in _STATES:
        return end, _STATES[reason]
    if phase == "Succeeded" or ended.get("exitCode") == 0:
        return end, COMPLETED
    # A pod that is deleted gets SIGTERM, and then SIGKILL.
    was_killed = dig(pod, "metadata", "deletionTimestamp") and ended.get("exitCode") in (137, 143)
    state = _exit_state(ended)
    return end, "CANCELLED" if was_killed and state == "FAILED" else state


def _exit_state(ended: JsonDict) -> str:
    by_code = COMPLETED if ended.get("exitCode") == 0 else "FAILED"
    return _STATES.get(str(ended.get("reason")), by_code)


def _owner(pod: JsonDict) -> JsonDict:
    return next(iter(as_dicts(dig(pod, "metadata", "ownerReferences"))), {})


def _containers(pod: JsonDict) -> list[JsonDict]:
    return as_dicts(dig(pod, "spec", "containers"))


def _gpus(container: JsonDict) -> int:
    resources = as_dict(container.get("resources"))
    amounts = as_dict(resources.get("requests")) | as_dict(resources.get("limits"))
    return sum(int(amounts.get(name, 0)) for name in _GPU_RESOURCES)


def _time(text: Any) -> datetime | None:
    """The kubelet writes 1970 for a container that never started."""
    ts = datetime.fromisoformat(text) if isinstance(text, str) else None
    return ts if ts and ts.year > 1970 else None
