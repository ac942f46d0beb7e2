"""Makes Prefect's clients repeat a request at once when the server is busy.

A server on SQLite answers 503 whenever two writes meet. The clients would then sleep for two seconds or more, and they
have no setting for that. Their own, slower retries still follow, for a server that is really away.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from httpx import Request, Response
from prefect.client.base import PrefectHttpxAsyncClient, PrefectHttpxSyncClient

_PAUSES = [0.01 * tries for tries in range(1, 25)]

_retry, _retry_async = PrefectHttpxSyncClient._send_with_retry, PrefectHttpxAsyncClient._send_with_retry


def repeat_refused_requests() -> None:
    PrefectHttpxSyncClient._send_with_retry = _send  # type: ignore[assignment,method-assign]
    PrefectHttpxAsyncClient._send_with_retry = _send_async  # type: ignore[assignment,method-assign]


def _is_busy(response: Response) -> bool:
    return response.status_code == 503 and "Retry-After" not in response.headers


def _send(client: PrefectHttpxSyncClient, request: Request, send: Callable[..., Response], **rest: Any) -> Any:
    def repeated(*args: Any, **options: Any) -> Response:
        for pause in _PAUSES:
            if not _is_busy(response := send(*args, **options)):
                break
            time.sleep(pause)
        return response

    return _retry(client, request, repeated, **rest)


async def _send_async(
    client: PrefectHttpxAsyncClient, request: Request, send: Callable[..., Awaitable[Response]], **rest: Any
) -> Any:
    async def repeated(*args: Any, **options: Any) -> Response:
        for pause in _PAUSES:
            if not _is_busy(response := await send(*args, **options)):
                break
            await asyncio.sleep(pause)
        return response

    return await _retry_async(client, request, repeated, **rest)
