"""Which GPUs are free, and where a job goes: into the fullest host or pod that can hold it."""

from flapcast.simulate.jobs.workload import HOST_GPUS


class HostPool:
    def __init__(self, pods: list[int]) -> None:
        """`pods` gives each host's pod."""
        self._pods = pods
        self._spare_gpus, self._blocks = [HOST_GPUS] * len(pods), [0] * len(pods)
        self._idle_by_pod: list[set[int]] = [set() for _ in range(max(pods) + 1)]
        self._shared_by_spare_gpus: list[set[int]] = [set() for _ in range(HOST_GPUS)]
        self._idle_count = 0
        for host in range(len(pods)):
            self._offer(host)

    def take(self, gpus: int, only_shared: bool) -> list[int]:
        """The hosts, or none if the job must wait."""
        hosts = self._find_shared(gpus) or ([] if only_shared else self._find_idle(gpus))
        for host in hosts:
            self._change(host, gpus=-gpus // len(hosts))
        return hosts

    def give_back(self, gpus: int, hosts: list[int]) -> None:
        for host in hosts:
            self._change(host, gpus=gpus // len(hosts))

    def block(self, host: int) -> None:
        """It takes no new job until every block is lifted."""
        self._change(host, blocks=1)

    def unblock(self, host: int) -> None:
        self._change(host, blocks=-1)

    def _find_shared(self, gpus: int) -> list[int]:
        for hosts in self._shared_by_spare_gpus[gpus:]:
            if hosts:
                return [min(hosts)]
        return []

    def _find_idle(self, gpus: int) -> list[int]:
        wanted = -(-gpus // HOST_GPUS)
        if wanted > self._idle_count:
            return []
        if fitting := [idle for idle in self._idle_by_pod if len(idle) >= wanted]:
            fullest = min(fitting, key=len)
            return sorted(fullest)[:wanted]
        emptiest_first = sorted(self._idle_by_pod, key=len, reverse=True)
        return sorted([host for idle in emptiest_first for host in sorted(idle)][:wanted])

    def _change(self, host: int, gpus: int = 0, blocks: int = 0) -> None:
        if not self._blocks[host]:
            self._group(host).remove(host)
            self._idle_count -= self._spare_gpus[host] == HOST_GPUS
        self._spare_gpus[host] += gpus
        self._blocks[host] += blocks
        if not self._blocks[host]:
            self._offer(host)

    def _offer(self, host: int) -> None:
        self._group(host).add(host)
        self._idle_count += self._spare_gpus[host] == HOST_GPUS

    def _group(self, host: int) -> set[int]:
        if (spare := self._spare_gpus[host]) == HOST_GPUS:
            return self._idle_by_pod[self._pods[host]]
        return self._shared_by_spare_gpus[spare]
