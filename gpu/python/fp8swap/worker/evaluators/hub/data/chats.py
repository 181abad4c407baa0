"""Conversations in OpenAI's and ShareGPT's forms, as the messages that a chat template takes."""

import contextlib
import json
from typing import Any

from .source import Source

Message = dict[str, Any]

_ROLES = {"human": "user", "prompter": "user", "gpt": "assistant", "chatgpt": "assistant"}
_ROLES |= {"bot": "assistant", "model": "assistant", "observation": "tool"}
_RENAMED = {"from": "role", "value": "content"}


def _is_turn(turn: Message) -> bool:
    return "role" in turn or {"from", "value"} <= turn.keys()


def is_chat(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(turn, dict) and _is_turn(turn) for turn in value)
    )


def _content(value: Any, place: str, source: Source) -> str:
    texts = []
    for part in value if isinstance(value, list) else [value]:
        text = part.get("text") if isinstance(part, dict) else part
        if isinstance(text, str | int | float):
            texts.append(str(text))
        else:
            source.remark("Parts of messages that are not text are left out", place)
    return "\n".join(texts)


def _with_parsed_arguments(call: Any) -> Any:
    """OpenAI's form has them as a string of JSON, which engines parse for the template."""
    with contextlib.suppress(TypeError, KeyError, ValueError):
        function = call["function"]
        return call | {
            "function": function | {"arguments": json.loads(function["arguments"] or "{}")}
        }
    return call


def messages(turns: list[Message], place: str, source: Source) -> list[Message]:
    """Other members of a message, such as its tool calls, are passed on to the template."""
    found = []
    for turn in turns:
        message = {_RENAMED.get(k, k): value for k, value in turn.items() if value is not None}
        if not message.keys() & {"content", "tool_calls"} and "content" not in turn:
            raise source.refusal(place, "has a message with no 'content'. Rename what holds it.")

        if isinstance(message.get("tool_calls"), list):
            message["tool_calls"] = list(map(_with_parsed_arguments, message["tool_calls"]))

        role = str(message.get("role", "user")).lower()
        content = _content(message.get("content", ""), place, source)
        found.append(message | {"role": _ROLES.get(role, role), "content": content})
    return found


def as_text(chat: list[Message]) -> str:
    if len(chat) == 1:
        return str(chat[0]["content"])
    return "\n".join(f"{message['role']}: {message['content']}" for message in chat)
