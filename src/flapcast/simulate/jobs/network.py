"""The links as jobs see them: whose they are, and which uplinks a run's traffic crosses."""

import numpy as np
import polars as pl

from flapcast.simulate.jobs.runs import Run

_CROSS_RAIL_SHARE = 0.1
_RING_FLOWS = 4
_ALL_HOSTS_CROSS_SHARE = 0.5
_FLOWS_PER_HOST = 2

col = pl.col


class Network:
    """Hosts, pods, rails and links are numbered from 0, in the inventory's order."""

    def __init__(self, inventory: pl.DataFrame, seed: int) -> None:
        self._seed = seed
        links = inventory.with_row_index("link").with_columns(
            _numbered(col("pod")), rail=_numbered(col("plane"))
        )
        own = links.filter(role="host")
        hosts = own.unique("a_device", keep="first", maintain_order=True)
        self.link_ids, self.host_names = inventory["link_id"], hosts["a_device"]
        self.adapters = own["a_port"].unique(maintain_order=True)
        """By rail."""
        self.host_pods: list[int] = hosts["pod"].to_list()
        number = {name: host for host, name in enumerate(self.host_names)}
        self.hosts: list[int | None] = [number.get(name) for name in links["a_device"]]
        """By link; none for an uplink."""
        self.rails: list[int] = links["rail"].to_list()
        self._pods: list[int] = links["pod"].to_list()
        leaves = links.filter(role="fabric").group_by("pod", "rail").agg("link")
        self._uplinks = {(pod, rail): uplinks for pod, rail, uplinks in leaves.rows()}
        self._pod_hosts = [
            np.flatnonzero(np.equal(self.host_pods, pod)).tolist()
            for pod in range(max(self._pods) + 1)
        ]

    def hosts_behind(self, link: int) -> list[int]:
        host = self.hosts[link]
        return self._pod_hosts[self._pods[link]] if host is None else [host]

    def carries(self, link: int, run: Run, unusable: set[int]) -> bool:
        """For a run behind the link. A flow hashed to an unusable uplink takes the next."""
        if self.hosts[link] is not None:
            return True
        pod, rail = self._pods[link], self.rails[link]
        uplinks, key = self._uplinks[pod, rail], [self._seed, run.number, int(run.start_s)]
        flows = self._flows_per_leaf(run, pod)
        hashes = np.random.default_rng([*key, pod, rail]).integers(len(uplinks), size=flows)
        slot = uplinks.index(link)
        while slot % len(uplinks) not in hashes:
            slot -= 1
            if uplinks[slot] not in unusable or uplinks[slot] == link:
                return False
        return True

    def _flows_per_leaf(self, run: Run, pod: int) -> int:
        """Within a pod only all-to-all traffic leaves its rail. Between pods a ring crosses in
        a few flows, and a pipeline from every host."""
        pattern = np.random.default_rng([self._seed, run.number]).random()
        here = [self.host_pods[host] for host in run.hosts].count(pod)
        if here == len(run.hosts):
            return _FLOWS_PER_HOST * here if pattern < _CROSS_RAIL_SHARE else 0
        return _FLOWS_PER_HOST * here if pattern < _ALL_HOSTS_CROSS_SHARE else _RING_FLOWS


def _numbered(names: pl.Expr) -> pl.Expr:
    return names.str.extract(r"(\d+)$").cast(pl.Int64).rank("dense") - 1
