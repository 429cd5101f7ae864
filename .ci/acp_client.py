"""Runs two processes of git mc acp in the project of acp-client.sh. The SDK validates every message."""

import asyncio
import contextlib
import logging
import os
import time
from pathlib import Path

import acp
from acp import schema

TIMEOUT_SECONDS = 120
UPDATE_TIMEOUT_SECONDS = 15
PROJECT = Path.cwd()


class ErrorRecorder(logging.Handler):
    """Collects the SDK's errors: it only logs a line that is not JSON, or an invalid notification."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.messages = []

    def emit(self, record):
        self.messages.append(self.format(record))


class RecordingClient:
    def __init__(self):
        self.updates = []
        self.permission_kinds = []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.permission_kinds = [option.kind for option in options]
        selected = next(option for option in options if option.kind == "allow_always")
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=selected.option_id))

    def list_updates(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def join_text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.list_updates(kind))

    def list_diffs(self):
        contents = [content for update in self.list_updates("tool_call_update") for content in update.content or []]
        return {Path(content.path).name: content for content in contents if content.type == "diff"}

    async def wait_until(self, condition):
        deadline = time.monotonic() + UPDATE_TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"timed out; received {self.updates}"
            await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def start_agent():
    """Starts the agent outside the project, as editors do."""
    client = RecordingClient()
    async with acp.spawn_agent_process(client, "git", "mc", "acp", env=os.environ, cwd=Path.home()) as (connection, _):
        response = await connection.initialize(protocol_version=acp.PROTOCOL_VERSION)
        assert response.agent_capabilities.load_session, response
        yield client, connection


async def send_prompt(connection, session_id, text, *blocks):
    response = await connection.prompt(session_id=session_id, prompt=[schema.TextContentBlock(type="text", text=text), *blocks])
    return response.stop_reason


async def check_new_session():
    async with start_agent() as (client, connection):
        session = await connection.new_session(cwd=str(PROJECT), mcp_servers=[])
        session_id = session.session_id
        assert session.modes.current_mode_id == "auto", session
        await client.wait_until(lambda: client.list_updates("available_commands_update"))
        assert "undo" in [command.name for command in client.updates[0].available_commands], client.updates

        link = schema.ResourceContentBlock(type="resource_link", name="calc.py", uri=(PROJECT / "calc.py").as_uri())
        assert await send_prompt(connection, session_id, "Fix add in", link) == "end_turn"
        await client.wait_until(lambda: "I fixed add." in client.join_text())
        diff = client.list_diffs()["calc.py"]
        assert "a - b" in diff.old_text and diff.new_text == Path(diff.path).read_text() != diff.old_text, diff
        assert client.permission_kinds == ["allow_once", "allow_always", "reject_once"], client.permission_kinds
        assert (PROJECT / "made.txt").exists()

        turn = asyncio.create_task(send_prompt(connection, session_id, "Explain it"))
        await client.wait_until(lambda: "never ends" in client.join_text())
        await connection.cancel(session_id=session_id)
        assert await turn == "cancelled"
        return session_id


async def check_loaded_session(session_id):
    async with start_agent() as (client, connection):
        await connection.load_session(cwd=str(PROJECT), session_id=session_id, mcp_servers=[])
        await client.wait_until(lambda: "Explain it" in client.join_text("user_message_chunk"))
        assert "calc.py" in client.list_diffs(), client.updates
        await connection.set_session_mode(session_id=session_id, mode_id="review")
        for text, expected in [
            ("What does it do?", "It adds."),
            ("/diff", "+    return a + b"),
            ("/undo --wrong", "flag provided but not defined"),
            ("/undo", "removed made.txt"),
            ("/redo", "redid"),
            ("/undo --all", "restored calc.py"),
        ]:
            assert await send_prompt(connection, session_id, text) == "end_turn", text
            await client.wait_until(lambda: expected in client.join_text())


async def run_checks():
    recorder = ErrorRecorder()
    logging.getLogger().addHandler(recorder)
    await check_loaded_session(await check_new_session())
    assert not recorder.messages, recorder.messages


asyncio.run(asyncio.wait_for(run_checks(), TIMEOUT_SECONDS))
