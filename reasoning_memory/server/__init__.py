"""The MCP server: tool descriptions, argument repair and the stdio transport."""
