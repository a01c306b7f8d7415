"""How many slots a run may hold, and in which blocks. Pure: the time and the limit are arguments.

Prefect's counter alone enforces the ceiling. What is decided here is only fairness, so a stale
or missing claim can cost a moment's throughput but never a request too many.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

ROTATION_SECONDS = 6  # between rotations of the slots that cannot be divided evenly
PEAK_SECONDS = 3
SCARCE_SECONDS = 15  # how long slots count as scarce after they last were
# Prefect tells a refused task to come back within 30 s, give or take 30%.
HEADROOM_SECONDS = 45
HEADROOM_TAIL_SECONDS = 6
HEADROOM_PERIOD_SECONDS = 600
MOST_BLOCKS = 20
_USER_TASKS = "~"


@dataclass(frozen=True)
class LimitState:
    """The limit as the server reported it."""

    id: str
    limit: int
    active_slots: int
    enabled: bool = True

    @property
    def free(self) -> int:
        return self.limit - self.active_slots


@dataclass(frozen=True)
class Claim:
    """What a run wants and holds. While slots are scarce, it is published for the other runs."""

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
        while self._seen[0][0] < now - PEAK_SECONDS:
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
    # A handover idles a slot briefly, so the remainder rotates only where one slot matters.
    first = turn if wanting and level < 3 else 0
    for place, name in enumerate(takers):
        shares[name] = shares.get(name, 0) + level + ((place - first) % len(takers) < odd)
    return shares


class FairShare:
    """Works out this run's ceiling from the limit, the other runs and users' tagged tasks."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._pool = RecentPeak()
        self._pending: frozenset[str] = frozenset()
        self._scarce_until = self._pending_changed = float("-inf")

    def scarce(self, now: float, state: LimitState, demand: int, held: int) -> bool:
        """Whether it is worth the calls to find out who else wants slots."""
        if demand and state.free <= max(2, state.limit // 8, demand - held):
            self._scarce_until = now + SCARCE_SECONDS
        return now < self._scarce_until

    def saw_pending(self, now: float, task_runs: frozenset[str]) -> None:
        """Tagged task runs that are Pending. Prefect keeps no other trace of who waits."""
        if task_runs != self._pending:
            self._pending, self._pending_changed = task_runs, now

    def ceiling(
        self, now: float, server_time: float, state: LimitState, claims: Mapping[str, Claim]
    ) -> int:
        """The most that this run may hold. `claims` includes its own."""
        turn = int(server_time // ROTATION_SECONDS)
        demands = {name: claim.demand for name, claim in claims.items()}
        ours = state.free + sum(claim.held for claim in claims.values())
        # A claim lags its run's leases, which makes the pool look smaller for a moment.
        pool = min(self._pool.add(now, ours), state.limit)
        share = fair_shares(pool, demands, turn)[self.name]
        if not self._user_tasks_wait(now, server_time, user_tasks_hold=pool < state.limit):
            return share
        # Some slots stay free for their next try, until they hold as many as a run does.
        with_headroom = fair_shares(pool - max(1, state.limit // 16), demands, turn)[self.name]
        owed = fair_shares(state.limit, {**demands, _USER_TASKS: state.limit}, turn)[self.name]
        return min(share, max(with_headroom, owed))

    def _user_tasks_wait(self, now: float, server_time: float, user_tasks_hold: bool) -> bool:
        unchanged = now - self._pending_changed
        if not self._pending:
            return unchanged < HEADROOM_TAIL_SECONDS
        # Tasks that do not take a free slot are blocked elsewhere or dead: seldom offer one again.
        offering_again = server_time % HEADROOM_PERIOD_SECONDS < HEADROOM_SECONDS
        return unchanged < HEADROOM_SECONDS or user_tasks_hold or offering_again


def with_reserve(demand: int) -> int:
    """How many slots to hold, so that a window that doubles need not wait for a lease."""
    return 2 * demand + 4 if demand else 0


def next_block(held: int, demand: int, ceiling: int, state: LimitState) -> int:
    """The size of the next block to lease, or 0.

    A lease cannot be released in part. So sizes double from 4 up to an eighth of the limit:
    few calls reach a large window, and a lower ceiling can still be met closely.
    """
    if held >= with_reserve(demand):
        return 0
    return max(0, min(max(4, held), max(1, state.limit // 8), ceiling - held, state.free))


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
    while kept and held - sizes[kept[-1]] >= with_reserve(demand) * 5 // 4:
        give_back(kept[-1])
    if len(kept) > MOST_BLOCKS:
        for place in kept[:4]:
            give_back(place)
    return surplus
