"""Baseline FastAPI routes on PostgreSQL: one query, or one small transaction."""

import socket
import sys
from contextlib import asynccontextmanager

import psycopg
import uvicorn
from fastapi import FastAPI, Request, Response

_READ = "SELECT body FROM documents WHERE name = %s"


@asynccontextmanager
async def connected(app: FastAPI):
    async with await psycopg.AsyncConnection.connect(sys.argv[1], autocommit=True) as connection:
        await connection.set_isolation_level(psycopg.IsolationLevel.SERIALIZABLE)
        app.state.database = connection
        yield


app = FastAPI(lifespan=connected)


@app.get("/documents/{name}")
async def read(name: str) -> Response:
    found = await app.state.database.execute(_READ, (name,), binary=True)
    return Response((await found.fetchone())[0], media_type="application/json")


@app.put("/documents/{name}")
async def insert(name: str, request: Request) -> Response:
    database, body = app.state.database, await request.body()
    async with database.transaction():
        if await (await database.execute(_READ, (name,), binary=True)).fetchone() is None:
            await database.execute("INSERT INTO documents VALUES (%s, %s)", (name, body))
    return Response(b"{}", media_type="application/json")


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)).run([listener])
