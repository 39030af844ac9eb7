"""The least that an MCP server on this SDK can be: the floor for start-up and for a call."""

from mcp.server import MCPServer

server = MCPServer("bare", log_level="WARNING")


@server.tool()
def echo(text: str) -> str:
    return text


server.run()
