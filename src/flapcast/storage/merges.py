"""Moving a day's rows into other shards, so that neither a reader nor a crash loses any."""

from dataclasses import dataclass
from pathlib import Path

from flapcast.storage.atomic import replacing
from flapcast.storage.lake import MERGING, NEW, Lake
from flapcast.storage.shards import Shard
from flapcast.tables.schema import Table

_LIST = "merging.txt"


@dataclass(frozen=True)
class Merge:
    lake: Lake
    table: Table
    partition: str

    @property
    def moving(self) -> list[Path]:
        """The files whose rows are moving into other shards. No reader sees them."""
        return sorted(self._list.parent.glob(f"*{MERGING}"))

    @property
    def lost(self) -> list[Path]:
        names = self._list.read_text().split() if self._list.exists() else ()
        files = map(self._list.with_name, names)
        return [f for f in files if not (f.exists() or f.with_name(f.name + MERGING).exists())]

    def start(self, leaving: list[Path]) -> None:
        """Hide these files. The list of all that hold rows shows if a crash then loses one."""
        files = (*self.lake.files(self.table, self.partition), *self.moving)
        with replacing(self._list) as draft:
            draft.write_text("\n".join(file.name.removesuffix(MERGING) for file in files))
        for file in leaving:
            file.rename(file.with_name(file.name + MERGING))

    def reveal(self, shards: list[Shard]) -> None:
        """Swap in these hidden shards, for all that the partition has."""
        paths = [self.lake.path(self.table, self.partition, shard) for shard in shards]
        for file in set(self.lake.files(self.table, self.partition)) - set(paths):
            file.unlink()
        for path in paths:
            path.with_name(path.name + NEW).replace(path)

    def finish(self) -> None:
        """Until then a crash shows, and the next writer merges the same rows again."""
        self.forget_list()
        for file in self.moving:
            file.unlink()

    def forget_list(self) -> None:
        self._list.unlink(missing_ok=True)

    def drop_hidden(self) -> None:
        """What a crash left."""
        for file in self._list.parent.glob(f"*{NEW}"):
            file.unlink()

    @property
    def _list(self) -> Path:
        return self.lake.path(self.table, self.partition).with_name(_LIST)


def interrupted(lake: Lake, table: Table) -> set[str]:
    """The partitions whose merge began and did not finish."""
    folder = lake.root / table.name
    return {
        file.parent.name for name in (_LIST, f"*{MERGING}") for file in folder.glob(f"*/{name}")
    }
