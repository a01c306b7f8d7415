"""The calls to Prefect about one tag's limit, its leases, and the claims that runs exchange."""

import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.context import SettingsContext, get_settings_context
from pydantic import TypeAdapter, ValidationError

from pagemill.common import clock
from pagemill.orchestration import cloud
from pagemill.orchestration.slots.shares import Claim, LimitState

DEFAULT_LIMIT = 512
LEASE_SECONDS = 60  # the shortest that Prefect allows
CANARY_SECONDS = 24 * 3600  # the longest
CLAIM_SECONDS = 25
_CALL_SECONDS = 15
_LIMITS = "/v2/concurrency_limits"
_CLAIM = TypeAdapter(Claim)


@asynccontextmanager
async def client_without_retries() -> AsyncIterator[PrefectClient]:
    """Prefect's own retries back off for a minute, and can lease twice."""
    # `temporary_settings` would read every setting again, which takes 0.2 s.
    now = get_settings_context()
    no_retries = {"client": now.settings.client.model_copy(update={"max_retries": 0})}
    with SettingsContext(profile=now.profile, settings=now.settings.model_copy(update=no_retries)):
        async with get_client() as client:
            yield client


class Limit:
    """Every method raises `httpx.HTTPError` when the server is down or busy.

    Until a 429's Retry-After has passed, they raise it again without calling the server.
    """

    def __init__(self, client: PrefectClient, tag: str) -> None:
        self.tag = tag
        self.name = f"tag:{tag}"
        # The server's clock, which all runs share, as of its last answer.
        self.server_time = time.time()
        self._client = client
        self._refusal: tuple[float, httpx.HTTPStatusError] | None = None  # and until when it holds
        # A tag may have characters that a variable's name may not.
        self.variable_prefix = f"pagemill-slots-{hashlib.sha256(tag.encode()).hexdigest()[:8]}"

    async def read(self) -> LimitState | None:
        reply = await self._call("GET", f"{_LIMITS}/{self.name}", expect=(404,))
        if reply.is_error:
            return None
        row = reply.json()
        return LimitState(row["id"], row["limit"], row["active_slots"], row["active"])

    async def create(self, value: int) -> None:
        """Does nothing if another run has just created it."""
        await self._call("POST", f"{_LIMITS}/", {"name": self.name, "limit": value}, expect=(409,))

    async def set(self, value: int) -> None:
        await self._call("PATCH", f"{_LIMITS}/{self.name}", {"limit": value, "active": True})

    async def holders(self) -> list[str]:
        """The task run behind each live lease."""
        reply = await self._call("GET", f"/concurrency_limits/tag/{self.tag}", expect=(404,))
        return [] if reply.is_error else list(reply.json()["active_slots"])

    async def pending(self) -> frozenset[str]:
        """The newest task runs with the tag that have not started."""
        query = {
            "task_runs": {"tags": {"all_": [self.tag]}, "state": {"type": {"any_": ["PENDING"]}}},
            "sort": "EXPECTED_START_TIME_DESC",
            "limit": 8,
        }
        rows = (await self._call("POST", "/task_runs/filter", query)).json()
        return frozenset(row["id"] for row in rows)

    async def lease(self, slots: int, holder: str, limit_id: str) -> str | None:
        """The new lease's id, or None if the limit `limit_id` does not have these slots."""
        body = {
            "names": [self.name],
            "slots": slots,
            "lease_duration": LEASE_SECONDS,
            "holder": {"type": "task_run", "id": holder},
        }
        reply = await self._call("POST", f"{_LIMITS}/increment-with-lease", body, expect=(422, 423))
        if reply.is_error:
            return None
        grant = reply.json()
        # Prefect also grants, without counting it, a lease on a limit that is missing or off.
        if [limit["id"] for limit in grant["limits"] if limit.get("active", True)] != [limit_id]:
            await self.release(grant["lease_id"])
            return None
        return str(grant["lease_id"])

    async def lease_canary(self) -> str:
        """A day-long lease that holds no slot. If it is gone, the server has lost its leases."""
        body = {"names": [self.variable_prefix], "slots": 1, "lease_duration": CANARY_SECONDS}
        reply = await self._call("POST", f"{_LIMITS}/increment-with-lease", body)
        return str(reply.json()["lease_id"])

    async def renew(self, lease: str, seconds: int = LEASE_SECONDS) -> bool:
        body = {"lease_duration": seconds}
        reply = await self._call("POST", f"{_LIMITS}/leases/{lease}/renew", body, expect=(404, 410))
        return reply.is_success

    async def release(self, lease: str) -> None:
        """Fails while the limit is 0, where Prefect divides by it; `release_holder` does not."""
        await self._call("POST", f"{_LIMITS}/decrement-with-lease", {"lease_id": lease})

    async def release_holder(self, holder: str) -> None:
        """Ends every live lease of a task run, even one whose grant never reached it."""
        body = {"names": [self.tag], "task_run_id": holder}
        await self._call("POST", "/concurrency_limits/decrement", body)

    async def decrement(self, slots: int) -> None:
        """Lowers the count of active slots, for leases that the server has lost."""
        await self._call("POST", f"{_LIMITS}/decrement", {"names": [self.name], "slots": slots})

    async def publish(self, name: str, claim: Claim) -> None:
        body = {"value": asdict(claim)}
        reply = await self._call("PATCH", f"/variables/name/{name}", body, expect=(404,))
        if reply.is_error:
            await self._call("POST", "/variables/", {"name": name, **body}, expect=(409,))

    async def withdraw(self, name: str) -> None:
        await self._call("DELETE", f"/variables/name/{name}", expect=(404,))

    async def claims(self) -> dict[str, Claim]:
        """The claims of live runs. Those of runs long dead are removed."""
        query = {"variables": {"name": {"like_": self.variable_prefix}}, "sort": "UPDATED_DESC"}
        found = {}
        for row in (await self._call("POST", "/variables/filter", query)).json():
            age = self.server_time - datetime.fromisoformat(row["updated"]).timestamp()
            if age > 10 * CLAIM_SECONDS:
                await self.withdraw(row["name"])
            elif age <= CLAIM_SECONDS:
                try:
                    found[row["name"]] = _CLAIM.validate_python(row["value"])
                except ValidationError:
                    continue  # edited in the UI; its run publishes it again in a moment
        return found

    async def _call(
        self,
        method: Literal["GET", "POST", "PATCH", "DELETE"],
        path: Any,
        body: object = None,
        expect: tuple[int, ...] = (),
    ) -> httpx.Response:
        if self._refusal and clock.now() < self._refusal[0]:
            raise self._refusal[1].with_traceback(None)
        try:
            reply = await self._client.request(method, path, json=body, timeout=_CALL_SECONDS)
        except httpx.HTTPStatusError as error:
            if error.response.status_code not in expect:
                self._refusal = clock.now() + cloud.retry_after(error), error
                raise
            reply = error.response
        date = reply.headers.get("date")
        self.server_time = parsedate_to_datetime(date).timestamp() if date else time.time()
        return reply
