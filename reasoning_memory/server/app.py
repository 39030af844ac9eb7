"""Answers MCP requests by calling the core."""

import logging
import threading
import time
import traceback
from typing import TYPE_CHECKING, Any

import anyio.to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from reasoning_memory import __version__, guidance
from reasoning_memory.core.results import compact
from reasoning_memory.core.validation import nearest, validate
from reasoning_memory.errors import InvalidInput, ReasoningMemoryError
from reasoning_memory.server.arguments import repair
from reasoning_memory.server.schemas import flat
from reasoning_memory.server.tools import TOOLS, Tool
from reasoning_memory.settings import APP, IN_MEMORY, Settings

if TYPE_CHECKING:
    from reasoning_memory.core.api import ReasoningMemory
    from reasoning_memory.hooks.listener import HookListener

logger = logging.getLogger(__name__)

_WARM_UP_DELAY = 0.05  # seconds: long enough for the tool list to be on the wire


class App:
    """The MCP server for one store. The core is imported only once the tools have been listed."""

    def __init__(self, settings: Settings, memory: "ReasoningMemory | None" = None) -> None:
        self._settings = settings
        self._memory = memory
        self._hooks: HookListener | None = None
        self._opening = threading.Lock()
        self.server: Server[Any] = Server(
            APP,
            version=__version__,
            instructions=guidance.read("server-instructions").strip(),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        for name in settings.toolsets:
            logger.warning("TOOLSETS names %r, which this version does not have.", name)

    def open_soon(self, delay: float) -> None:
        timer = threading.Timer(delay, self._warm_up)
        timer.daemon = True
        timer.start()

    def close(self) -> None:
        if self._hooks:
            self._hooks.close()
        if self._memory:
            self._memory.close()

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        tools = [tool.describe() for tool in TOOLS.values()]
        if not self._memory:
            self.open_soon(_WARM_UP_DELAY)
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        client = context.session.client_params
        agent = (client.client_info.name.strip() if client else "") or "agent"
        return await anyio.to_thread.run_sync(
            self._answer, params.name, params.arguments or {}, agent, abandon_on_cancel=True
        )

    def _answer(self, name: str, arguments: dict[str, Any], agent: str) -> types.CallToolResult:
        started, failure = time.perf_counter(), None
        try:
            if name not in TOOLS:
                raise InvalidInput(f"There is no such tool. Did you mean `{nearest(name, TOOLS)}`?")
            result = self._run(TOOLS[name], arguments, agent)
        except ReasoningMemoryError as error:
            failure, result = type(error).__name__, _failure(str(error))
        except Exception as error:
            failure = type(error).__name__
            # The frames only: an exception's message may quote what the user wrote.
            logger.error(
                "%s in %s:\n%s", failure, name, "".join(traceback.format_tb(error.__traceback__))
            )
            result = _failure(f"{name} met a fault in the server ({failure}). Its log says where.")
        if self._memory and name in TOOLS:
            self._memory.record_call(name, (time.perf_counter() - started) * 1000, failure)
        return result

    def _run(self, tool: Tool, arguments: dict[str, Any], agent: str) -> types.CallToolResult:
        repairs: list[str] = []
        arguments = repair(arguments, flat(tool.request), repairs)
        if not tool.operation:
            validate(tool.request, arguments)
            return types.CallToolResult(
                content=[types.TextContent(text=guidance.read("usage-guide"))]
            )

        memory = self._open()
        memory.agent = agent
        result = getattr(memory, tool.operation)(**arguments)
        result.warnings += repairs[:1]
        body = result.to_dict()
        return types.CallToolResult(
            content=[types.TextContent(text=compact(body))], structured_content=body
        )

    def _open(self) -> "ReasoningMemory":
        """A store that fails to open is tried again at each call, which then says why."""
        with self._opening:
            if not self._memory:
                from reasoning_memory.core.api import ReasoningMemory

                self._memory = ReasoningMemory(self._settings)
                self._memory.warm_up()
                self._listen_for_hooks(self._memory)
            return self._memory

    def _listen_for_hooks(self, memory: "ReasoningMemory") -> None:
        from reasoning_memory.hooks.listener import HookListener

        try:
            self._hooks = HookListener(memory) if self._settings.db != IN_MEMORY else None
        except OSError as error:
            logger.warning("Hooks cannot reach this server, and will be slower: %s", error)

    def _warm_up(self) -> None:
        try:
            self._open()
        except ReasoningMemoryError as error:
            logger.warning("%s", error)


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
