"""Asks the client's user before a call that needs a person, on either revision of the protocol.

The core refuses such a call with its question, so nothing is locked while the person thinks.
"""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity

from reasoning_memory.errors import ApprovalNeeded, InvalidInput
from reasoning_memory.settings import APP

_ASKS_BY_REPLY_SINCE = "2026-07-28"
_KEY = "approval"
# A form with no field could be accepted by a client on its own.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve"}},
    "required": ["approve"],
}

Attempt = Callable[[str | None], Awaitable[types.CallToolResult]]


def seal(key: str | None = None) -> RequestStateBoundary:
    """Binds the question that a client hands back to the tool, arguments and token behind it."""

    def token(context: ServerRequestContext[Any, Any]) -> str | None:
        return str(context.request.state.memory.grant.name) if context.request else None

    security = RequestStateSecurity(keys=[key or secrets.token_hex(32)], bind_principal=token)
    return RequestStateBoundary(security, default_audience=APP)


async def negotiate(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams, attempt: Attempt
) -> types.CallToolResult | types.InputRequiredResult:
    """Run `attempt`, and run it again with its question if the person says yes to that."""
    if params.request_state:
        answer = (params.input_responses or {}).get(_KEY)
        return await _go_on(attempt, params.request_state, answer)
    try:
        return await attempt(None)
    except ApprovalNeeded as needed:
        refusal = InvalidInput(f"This client cannot ask its user, so nothing was changed. {needed}")
        question = needed.question

    offered = context.session.client_capabilities
    forms = offered.elicitation if offered else None
    if forms is None or (forms.form is None and forms.url is not None):
        raise refusal
    if context.protocol_version >= _ASKS_BY_REPLY_SINCE:
        form = types.ElicitRequestFormParams(message=question, requested_schema=_FORM)
        requests: types.InputRequests = {_KEY: types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=requests, request_state=question)
    if context.request:  # over HTTP no connection lasts, so the answer could reach another replica
        raise refusal
    try:
        answer = await context.session.elicit_form(question, _FORM, context.request_id)
    except MCPError:
        raise refusal from None
    return await _go_on(attempt, question, answer)


async def _go_on(attempt: Attempt, question: str, answer: object) -> types.CallToolResult:
    is_accepted = isinstance(answer, types.ElicitResult) and answer.action == "accept"
    form = getattr(answer, "content", None) or {}
    if not is_accepted or form.get("approve") is not True:
        raise InvalidInput("The user did not approve, so nothing was changed. Ask them what to do.")
    try:
        return await attempt(question)
    except ApprovalNeeded:
        raise InvalidInput(
            "The record changed while the user was being asked, so nothing was done. "
            "Read it again before you repeat the call."
        ) from None
