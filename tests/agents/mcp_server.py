#!/usr/bin/env python3
"""An MCP server on standard streams. Its one tool, `query`, only adds its `sql` to the file that is named."""

import json
import sys
from pathlib import Path
from typing import Any

TOOL = {
    "name": "query",
    "description": "Runs SQL",
    "inputSchema": {"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]},
}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "db", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/call":
        with Path(sys.argv[1]).open("a") as log:
            print(params["arguments"]["sql"], file=log)
        return {"content": [{"type": "text", "text": "no rows"}]}
    return {"tools": [TOOL]} if method == "tools/list" else {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
