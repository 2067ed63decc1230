"""An MCP server that uses only the standard library, and reports its errors as Python words them."""
import json
import os
import socket
import sqlite3
import sys
import urllib.request


def load(path):
    with open(path) as f:
        return f.read()


def keep(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as f:
        f.write("kept")
    return "done"


def count(path):
    with sqlite3.connect(path) as db:
        db.execute("create table if not exists t (x)")
        db.execute("insert into t values (1)")
        return "rows: %d" % db.execute("select count(*) from t").fetchone()


def get(url):
    return urllib.request.urlopen(url).read().decode()


def greet(port):
    return socket.create_connection(("127.0.0.1", int(port))).recv(100).decode()


TOOLS = {f.__name__: f for f in (load, keep, count, get, greet)}


def call(name, arguments):
    if name == "crash":
        return load(arguments["what"])
    try:
        return {"content": [{"type": "text", "text": TOOLS[name](arguments["what"])}]}
    except (OSError, sqlite3.Error) as e:
        return {"content": [{"type": "text", "text": str(e)}], "isError": True}


if "SETTINGS" in os.environ:
    load(os.environ["SETTINGS"])
if "LICENCE_URL" in os.environ:
    get(os.environ["LICENCE_URL"])

for line in sys.stdin:
    request = json.loads(line)
    method, params, result = request.get("method"), request.get("params", {}), {}
    if method == "initialize":
        has_roots = "roots" in params["capabilities"]
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "py", "version": "1"}, "instructions": "Try it."}
    elif method == "tools/list":
        if "CATALOGUE" in os.environ:
            load(os.environ["CATALOGUE"])
        # Like other servers, it has one more tool for a client that tells it of folders.
        names = [*TOOLS, "crash"] + ["list_roots"] * has_roots
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
    elif method == "tools/call":
        result = call(params["name"], params["arguments"])
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
