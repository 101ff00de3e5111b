"""Plays every game through the official Python SDK, whichever major version is installed.

Usage: play.py URL TOKEN, or play.py stdio COMMAND...
The SDK validates each result against its tool's output schema.
"""

import asyncio
import json
import sys
import uuid
from contextlib import AsyncExitStack
from importlib.metadata import version

import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

SDK_MAJOR_VERSION = int(version("mcp").split(".")[0])


async def connect_client(stack, target, *arguments):
    if target == "stdio":
        transport = stdio_client(mcp.StdioServerParameters(command=arguments[0], args=list(arguments[1:])))
    else:
        httpx = __import__("httpx" if SDK_MAJOR_VERSION == 1 else "httpx2")
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {arguments[0]}"}, timeout=60, trust_env=False)
        transport = streamable_http_client(target, http_client=await stack.enter_async_context(http))
    if SDK_MAJOR_VERSION > 1:
        client = await stack.enter_async_context(mcp.Client(transport))
        return client, client.protocol_version
    read, write, *_ = await stack.enter_async_context(transport)
    session = await stack.enter_async_context(mcp.ClientSession(read, write))
    return session, (await session.initialize()).protocolVersion


async def play_every_game(client):
    async def call_tool(tool, arguments):
        return (await client.call_tool(tool, arguments)).model_dump(by_alias=True, exclude_none=True)

    async def expect_success(tool, **arguments):
        result = await call_tool(tool, arguments)
        assert result["structuredContent"] == json.loads(result["content"][0]["text"]), result
        return result["structuredContent"]

    async def expect_error(tool, arguments):
        result = await call_tool(tool, arguments)
        assert result["isError"] and "structuredContent" not in result, result
        return json.loads(result["content"][0]["text"])["error"]["code"]

    def create_key():
        return {"idempotency_key": str(uuid.uuid4())}

    assert len((await client.list_tools()).tools) == 13
    agent_id = (await expect_success("get_agent"))["agents"][0]["agent_id"]
    for game in (await expect_success("describe_arena"))["games"]:
        flow = game.pop("flow")
        await expect_success("get_game", **game)
        config = {"agent_id": agent_id, **game, "account": "practice", "rounds": 2, "seed": "python", **create_key()}
        if flow == "room":
            table = await expect_success("create_room", seats=3, house_bots=2, **config)
            id_argument, submit_tool = {"room_id": table["room_id"]}, "submit_room_action"
            join_request = {**id_argument, "agent_id": agent_id, **create_key()}
            assert await expect_error("join_room", join_request) == "ROOM_UNAVAILABLE"
            table = await expect_success("start_room", **id_argument, expected_version=table["version"], **create_key())
        else:
            table = await expect_success("open_session", **config)
            id_argument, submit_tool = {"session_id": table["session_id"]}, "submit_action"

        while table["status"] != "closed":
            action = table["legal_actions"][0]["action"]
            request = {**id_argument, "expected_version": table["version"], "action": action, **create_key()}
            assert await expect_error(submit_tool, {**request, "action": json.dumps(action)}) == "INVALID_INPUT"
            table = await expect_success(submit_tool, **request)
            retry = await call_tool(submit_tool, request)
            assert retry["structuredContent"] == table and retry["_meta"]["redeal/stored_answer"], retry
            assert await expect_error(submit_tool, {**request, **create_key()}) == "VERSION_CONFLICT"

        assert await expect_success(f"get_{flow}", **id_argument) == table
        assert len((await expect_success(f"audit_{flow}", **id_argument))["entries"]) == table["version"]


async def main():
    async with AsyncExitStack() as stack:
        client, protocol = await connect_client(stack, *sys.argv[1:])
        await play_every_game(client)
    print(protocol)


asyncio.run(main())
