"""How many slots a run may hold, and in which blocks. Pure: time and readings are arguments.

Prefect's counter alone enforces the ceiling. What is decided here is only fairness, so a stale
or missing notice can cost a moment's throughput but never a request too many.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

TURN_SECONDS = 6
MEMORY_SECONDS = 3
BOARD_SECONDS = 15
# Prefect tells a refused task to come back within 30 s, give or take 30%.
COURTESY_SECONDS = 45
COURTESY_TAIL_SECONDS = 6
COURTESY_PERIOD_SECONDS = 600
MOST_BLOCKS = 20
_OUTSIDERS = "~"


@dataclass(frozen=True)
class Reading:
    """The limit as the server reported it."""

    id: str
    limit: int
    active_slots: int
    enabled: bool = True

    @property
    def free(self) -> int:
        return self.limit - self.active_slots


@dataclass(frozen=True)
class Notice:
    """What a run tells the others while slots are scarce."""

    demand: int
    held: int
    per_task: bool = False


class RecentPeak:
    """The highest value of the last few seconds."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, int]] = deque()

    def add(self, now: float, value: int) -> int:
        while self._seen and self._seen[-1][1] <= value:
            self._seen.pop()
        self._seen.append((now, value))
        while self._seen[0][0] < now - MEMORY_SECONDS:
            self._seen.popleft()
        return self._seen[0][1]


def fair_shares(pool: int, demands: Mapping[str, int], turn: int = 0) -> dict[str, int]:
    """Max-min fair shares. What nobody asks for is spread evenly, as room to grow."""
    left, shares = max(pool, 0), {}
    wanting = sorted(demands, key=lambda name: demands[name], reverse=True)
    while wanting and demands[wanting[-1]] <= left // len(wanting):
        name = wanting.pop()
        shares[name] = demands[name]
        left -= demands[name]
    takers = sorted(wanting or demands)
    level, odd = divmod(left, len(takers))
    # A handover idles a slot briefly, so odd slots change hands only where one slot matters.
    first = turn if wanting and level < 3 else 0
    for place, name in enumerate(takers):
        shares[name] = shares.get(name, 0) + level + ((place - first) % len(takers) < odd)
    return shares


class Arbiter:
    """Follows the limit, the other runs and users' own tagged tasks; gives this run's ceiling."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._pool = RecentPeak()
        self._pending: frozenset[str] = frozenset()
        self._scarce_until = self._pending_moved = float("-inf")

    def scarce(self, now: float, reading: Reading, demand: int, held: int) -> bool:
        """Whether it is worth the calls to find out who else wants slots."""
        if demand and reading.free <= max(2, reading.limit // 8, demand - held):
            self._scarce_until = now + BOARD_SECONDS
        return now < self._scarce_until

    def saw_pending(self, now: float, task_runs: frozenset[str]) -> None:
        """Tagged task runs that are Pending. Prefect keeps no other trace of who waits."""
        if task_runs != self._pending:
            self._pending, self._pending_moved = task_runs, now

    def ceiling(
        self, now: float, server_time: float, reading: Reading, notices: Mapping[str, Notice]
    ) -> int:
        """The most that this run may hold. `notices` includes its own."""
        turn = int(server_time // TURN_SECONDS)
        demands = {name: notice.demand for name, notice in notices.items()}
        ours = reading.free + sum(notice.held for notice in notices.values())
        # A notice lags its run's leases, which makes the pool look smaller for a moment.
        pool = min(self._pool.add(now, ours), reading.limit)
        share = fair_shares(pool, demands, turn)[self.name]
        if not self._outsiders_wait(now, server_time, outsiders_hold=pool < reading.limit):
            return share
        # Some slots stay free for their next try, until they hold as many as a run does.
        polite = fair_shares(pool - max(1, reading.limit // 16), demands, turn)[self.name]
        owed = fair_shares(reading.limit, {**demands, _OUTSIDERS: reading.limit}, turn)[self.name]
        return min(share, max(polite, owed))

    def _outsiders_wait(self, now: float, server_time: float, outsiders_hold: bool) -> bool:
        still = now - self._pending_moved
        if not self._pending:
            return still < COURTESY_TAIL_SECONDS
        # Tasks that leave a free slot alone wait for something else, or are dead. Ask rarely.
        asking_again = server_time % COURTESY_PERIOD_SECONDS < COURTESY_SECONDS
        return still < COURTESY_SECONDS or outsiders_hold or asking_again


def ahead_of(demand: int) -> int:
    """What to have in hand so that a window that doubles need not wait for a lease."""
    return 2 * demand + 4 if demand else 0


def next_block(held: int, demand: int, ceiling: int, reading: Reading) -> int:
    """The size of the next block to lease, or 0.

    A lease cannot be released in part. So sizes double from 4 up to an eighth of the limit:
    few calls reach a large window, and a lower ceiling can still be met closely.
    """
    if held >= ahead_of(demand):
        return 0
    return max(0, min(max(4, held), max(1, reading.limit // 8), ceiling - held, reading.free))


def surplus_blocks(sizes: Sequence[int], demand: int, ceiling: int) -> list[int]:
    """The places in `sizes` of the blocks to empty and give back."""
    kept = sorted(range(len(sizes)), key=lambda place: sizes[place])
    held, surplus = sum(sizes), []

    def give_back(place: int) -> None:
        nonlocal held
        kept.remove(place)
        surplus.append(place)
        held -= sizes[place]

    while held > ceiling:
        give_back(next((place for place in kept if sizes[place] >= held - ceiling), kept[-1]))
    # The margin keeps a wavering window from leasing and releasing the same block.
    while kept and held - sizes[kept[-1]] >= ahead_of(demand) * 5 // 4:
        give_back(kept[-1])
    if len(kept) > MOST_BLOCKS:
        for place in kept[:4]:
            give_back(place)
    return surplus
