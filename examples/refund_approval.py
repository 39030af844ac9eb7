"""A refund waits for a person's decision while the server is restarted.

Run it with the project's Python. It uses a scratch store, and plays the person too.
"""

import os
import sys
import tempfile

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

SCHEMA = {"properties": {"amount": {"type": "number", "minimum": 0}}, "required": ["amount"]}


async def person(_, form):
    print("Asked:", form.message.partition(" sess_")[0] + "?")
    return ElicitResult(action="accept", content={"approve": True})


def connect(folder):
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "reasoning_memory", "serve", "--db", f"{folder}/memory.db", "--model", "none"],
        env=os.environ | {"REASONING_MEMORY_TOOLSETS": "workflow"},
    )
    return Client(server, elicitation_callback=person)


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise RuntimeError(result.content[0].text)
    return result.structured_content


async def main(folder):
    async with connect(folder) as client:
        started = await call(client, "reasoning_start_session", title="refund order 1187")
        session = {"session_id": started["session_id"]}
        await call(
            client, "session_state", **session, state={"amount": 480}, node="review", schema=SCHEMA
        )
        await call(
            client, "session_control", **session, action="pause", reason="over the limit of 200"
        )

    async with connect(folder) as client:
        now = await call(client, "session_state", **session)
        print("After the restart: {status} at {node}, version {state_version}".format(**now))

        decision = {"action": "resume", "reason": "the parcel was lost", "payload": {"amount": 480}}
        await call(client, "session_control", **session, **decision)
        await call(
            client,
            "session_state",
            **session,
            node="refunded",
            expected_version=now["state_version"],
        )
        await call(
            client,
            "reasoning_complete_session",
            **session,
            conclusion="Lost parcels are refunded in full.",
        )
        now = await call(client, "session_state", **session)
        print("Done: {status} at {node}, version {state_version}".format(**now))


with tempfile.TemporaryDirectory() as scratch:
    anyio.run(main, scratch)
