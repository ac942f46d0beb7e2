"""`http`: a deploy answers as it should."""

import contextvars
import os
import string
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Annotated, ClassVar

from pydantic import AfterValidator, Field

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.goal.checks.file import holds, start_of
from donewhen.goal.checks.json_file import Jq, judge_json
from donewhen.options import Text
from donewhen.system import cancel, files, text

_UP = "Bring the service up."


def _url(value: str) -> str:
    if not value.startswith(("http://", "https://")):
        raise ValueError(f"`{value}` is not a URL. Start it with http:// or https://")
    return value


def _proxy_for(url: str) -> str | None:
    from urllib import parse, request

    parts = parse.urlsplit(url)
    proxies = request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return text.without_credentials(proxy) if proxy and not request.proxy_bypass(parts.netloc) else None


class Http(Check):
    http: Annotated[Text, AfterValidator(_url)]
    """A URL to GET. Redirects are not followed, since a login page answers 200 too."""
    status: int = Field(200, ge=100, le=599)
    """The status that it must answer with."""
    contains: Text | None = None
    """Literal text that the body must hold."""
    jq: Jq | None = None
    """A jq program that must hold for the body."""
    headers: dict[str, Text] = {}
    """Request headers. `$NAME` reads the environment."""

    kind: ClassVar = "http"

    @property
    def reads_the_world(self) -> bool:
        return True

    def judge(self, context: CheckContext) -> Verdict:
        import asyncio

        import httpx

        through = ""
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=context.workspace.scratch) as body:
            try:
                if proxy := _proxy_for(self.http):
                    through = f" (through the proxy {proxy})"
                # The client's own timeout is for each read. A thread, since the caller's may have an event loop.
                fetching = asyncio.wait_for(self._fetch(body), self.timeout)
                with ThreadPoolExecutor(1) as thread:
                    status = thread.submit(contextvars.copy_context().run, cancel.run_async, fetching).result()
            except KeyError as name:
                return Verdict("missing", f"a header needs ${name.args[0]}, which is not set", "A person must set it.")
            except TimeoutError:
                return Verdict("missing", f"{self.http} timed out after {text.duration(self.timeout)}{through}", _UP)
            except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
                # Some of these errors quote the headers, which may hold a secret.
                cause = "a header is not valid" if isinstance(error, httpx.LocalProtocolError) else error
                return Verdict("missing", f"{self.http} gave no answer{through}: {cause}", _UP)
            verdict = self._read(status, Path(body.name), context)
        if verdict.passed:
            return verdict
        return Verdict(verdict.status, verdict.evidence + through, "Make it answer as required.")

    async def _fetch(self, body: IO[str]) -> int:
        import httpx

        templates = {name: string.Template(value) for name, value in self.headers.items()}
        values = {name: os.environ[name] for template in templates.values() for name in template.get_identifiers()}
        headers = {name: template.safe_substitute(values) for name, template in templates.items()}
        async with httpx.AsyncClient(timeout=None) as client, client.stream("GET", self.http, headers=headers) as reply:
            if self.contains or self.jq:
                async for piece in reply.aiter_text():
                    body.write(piece)
                    if body.tell() > files.LARGEST:
                        raise ValueError("its body passed the limit of 100 MB")
        body.flush()
        return reply.status_code

    def _read(self, status: int, body: Path, context: CheckContext) -> Verdict:
        if status != self.status:
            return Verdict("contradicted", f"{self.http} answered {status}, not {self.status}")
        if self.contains and not holds(body, self.contains):
            return Verdict(
                "contradicted", f"{self.http} does not contain `{self.contains}`; it starts: {start_of(body)}"
            )
        if self.jq:
            return judge_json(self.http, body, context, self.timeout, self.jq)
        return Verdict("proved", f"{self.http} answered {status}")
