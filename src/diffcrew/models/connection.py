"""Sends one request through the SDK, and turns whatever goes wrong into our own errors."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from diffcrew.core.record import Json
from diffcrew.models.errors import Halted, Stalled
from diffcrew.models.failures import Setback, classify
from diffcrew.models.lanes import MOST_AT_ONCE
from diffcrew.models.messages import Request, encodable
from diffcrew.models.providers import Account
from diffcrew.models.stream import Draft

if TYPE_CHECKING:
    from httpx2 import Response

CONNECT_SECONDS = 10.0


class Connection:
    """The SDK's client for an account. It signs, routes and decodes; it never retries."""

    def __init__(self, account: Account, idle_seconds: float) -> None:
        import anthropic
        import httpx2

        self._account = account
        self._idle_seconds = idle_seconds
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=MOST_AT_ONCE)
        try:
            # A redirect drops only Authorization. Foundry's key, Amazon's session token, custom
            # headers and the code itself would go to whichever host it names.
            http_client = anthropic.DefaultAsyncHttpxClient(limits=limits, follow_redirects=False)
            self._sdk = account.open(
                max_retries=0,
                timeout=httpx2.Timeout(idle_seconds, connect=CONNECT_SECONDS),
                http_client=http_client,
                open_telemetry=False,
            )
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise Halted(
                f"The connection cannot be set up ({type(error).__name__}). Check the base URL, "
                "that SSL_CERT_FILE names a file of certificates, that HTTPS_PROXY and ALL_PROXY "
                "name HTTP proxies, and that NO_PROXY lists hosts."
            ) from None

    async def close(self) -> None:
        await self._sdk.close()

    async def send(
        self, request: Request, draft: Draft, on_headers: Callable[[Mapping[str, str], bool], None]
    ) -> None:
        """Fill the draft with a whole reply. `on_headers` is also told whether one is coming."""
        import anthropic
        import httpx2

        try:
            response = await self._post(request)
            try:
                on_headers(response.headers, True)
                await self._read(response, draft, request.model)
            finally:
                await response.aclose()
        except anthropic.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            on_headers(headers, False)
            raise classify(status, error.body, headers, request.model, self._account) from None
        except (anthropic.APIConnectionError, httpx2.RequestError) as error:
            if draft.stop_reason:
                return  # only the goodbye was lost
            if isinstance(error.__cause__, httpx2.ReadTimeout):
                raise Stalled(f"The model sent nothing for {self._idle_seconds:g} s.") from None
            raise Setback(f"{self._sdk.base_url.host}: {self._account.quote(error)}") from None

    async def _post(self, request: Request) -> "Response":
        """Asking for the bare response spares loading and building the SDK's types."""
        import anthropic
        import httpx2

        body = _body(request)
        try:
            return await self._sdk.post(  # type: ignore[return-value]
                "/v1/messages",
                body=body,
                cast_to=httpx2.Response,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
        except self._account.login_errors() as error:
            said = self._account.quote(error)
            raise Halted(f"Logging in failed ({said}). {self._account.cure}") from None
        except ValueError as error:  # the clouds put the model's name in the path
            said = self._account.quote(error)
            raise Halted(f"The request cannot be built ({said}). Check the model's name.") from None

    async def _read(self, response: "Response", draft: Draft, model: str) -> None:
        import anthropic

        try:
            async for event in anthropic.AsyncStream.raw_events(response):
                if event.event == "error":
                    raise classify(None, event.json(), {}, model, self._account)
                if event.data.startswith("{"):  # gateways add the likes of [DONE]
                    draft.add(event.json())
        except self._account.decoding_errors() as error:
            raise Setback(f"the stream is malformed: {self._account.quote(error)}") from None
        if draft.stop_reason is None:
            kind = response.headers.get("content-type", "")
            if "event-stream" in kind:
                raise Setback("the stream ended early")
            raise Setback(f"{self._sdk.base_url.host} sent {kind or 'data'}, not a stream")


def _body(request: Request) -> Json:
    body: Json = {
        "model": request.model,
        "max_tokens": request.max_tokens,
        "stream": True,
        "messages": request.messages,
    }
    if request.system.strip():
        mark = {"type": "ephemeral"}
        body["system"] = [{"type": "text", "text": request.system, "cache_control": mark}]
    if request.tools:
        body["tools"] = request.tools
    if request.effort:
        body["output_config"] = {"effort": request.effort}
    return encodable(body)
