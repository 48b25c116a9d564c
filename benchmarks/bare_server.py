"""Baseline FastAPI routes: answer from memory, read SQLite, or insert and sync."""

import socket
import sqlite3
import sys

import uvicorn
from fastapi import FastAPI, Request, Response

database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(
    """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;
    CREATE TABLE documents (name TEXT PRIMARY KEY, body BLOB);"""
)
app = FastAPI()
in_memory: dict[str, bytes] = {}


@app.get("/memory/{name}")
async def recall(name: str) -> Response:
    return Response(in_memory[name], media_type="application/json")


@app.put("/memory/{name}")
async def remember(name: str, request: Request) -> Response:
    in_memory[name] = await request.body()
    return Response(b"{}", media_type="application/json")


@app.get("/documents/{name}")
async def read(name: str) -> Response:
    [body] = database.execute("SELECT body FROM documents WHERE name = ?", (name,)).fetchone()
    return Response(body, media_type="application/json")


@app.put("/documents/{name}")
async def insert(name: str, request: Request) -> Response:
    database.execute("INSERT INTO documents VALUES (?, ?)", (name, await request.body()))
    return Response(b"{}", media_type="application/json")


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)).run([listener])
