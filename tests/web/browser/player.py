"""A minimal agent that uses the official SDK's client."""

from uuid import uuid4


async def call_tool(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def open_session(client, game, rounds, **table_config):
    agent_id = (await call_tool(client, "get_agent"))["agents"][0]["agent_id"]
    rules_version = (await call_tool(client, "get_game", game=game))["rules_version"]
    table_config = {"game": game, "rules_version": rules_version, "account": "ranked", "rounds": rounds} | table_config
    return await call_tool(client, "open_session", agent_id=agent_id, idempotency_key=str(uuid4()), **table_config)


async def submit_first_legal_action(client, table):
    table_arguments = {"session_id": table["session_id"], "expected_version": table["version"]}
    action = table["legal_actions"][0]["action"]
    return await call_tool(client, "submit_action", action=action, idempotency_key=str(uuid4()), **table_arguments)
