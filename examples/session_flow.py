"""Two tasks through the MCP client: the second is handed what the first learned.

Run it with the project's Python. It uses a store that lasts only as long as its server.
"""

import os
import sys

import anyio
from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(
    command=sys.executable,
    args=["-m", "reasoning_memory", "serve", "--db", ":memory:", "--project", "shop"],
    env=dict(os.environ),
)


async def main():
    async with Client(SERVER) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).structured_content

        first = await call("reasoning_start_session", title="speed up the order export")
        await call(
            "reasoning_add_step",
            session_id=first["session_id"],
            kind="dead-end",
            action="added an index on created_at",
            observation="the planner ignores it",
        )
        await call(
            "reasoning_complete_session",
            session_id=first["session_id"],
            conclusion="The order export was slow because it loaded each customer separately.",
        )

        second = await call("reasoning_start_session", title="the order export is slow again")
        for memory in second["related_memories"]:
            print(memory["summary"], "Dead ends:", *memory["dead_ends"])

        await call(
            "reasoning_complete_session",
            session_id=second["session_id"],
            conclusion="The order export now loads products in one query too.",
            used_memory_ids=[memory["id"] for memory in second["related_memories"]],
        )


anyio.run(main)
