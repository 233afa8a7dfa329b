"""Conversations that between them reach the branches of real chat templates."""

import itertools


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def call(name, arguments, number=1):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def result(name, content, number=1):
    return say("tool", content, name=name, tool_call_id=f"call0000{number}")


def tool(name, description, required, **properties):
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = [
    tool(
        "weather",
        'The "weather" <now> & later, in °C',
        ["city"],
        city={"type": "string", "description": "A city's name"},
        unit={"type": "string", "enum": ["C", "F"], "default": "C", "description": "Unit"},
        days={"type": "integer", "minimum": 1, "maximum": 1e16, "description": "Days"},
    ),
    tool(
        "plan",
        "Plans a trip.\nTakes a while.",
        [],
        stops={"type": "array", "items": {"type": "string"}, "description": "In order"},
        extras={"type": "array", "description": "Anything"},
        budget={"type": ["number", "null"], "nullable": True, "description": "Euros"},
        party={
            "type": "object",
            "description": "Who goes",
            "properties": {"Adults": {"type": "integer"}, "pets": {"type": "boolean"}},
            "required": ["Adults"],
        },
        start={"oneOf": [{"type": "string"}, {"type": "number"}], "description": "When"},
    ),
]

SYSTEM = say("system", " Be brief.\n")
QUESTION = say("user", "What is the weather in Zürich?")
FOLLOW_UP = say("user", "And tomorrow?")
WEATHER = call("weather", {"city": "Zürich", "days": 2})
PLAN = call("plan", {"stops": ["a", "b'c"], "budget": 0.1, "party": {"pets": True, "x": None}}, 2)
SUNNY = result("weather", '{"sky": "clear"}')

CONVERSATIONS = {
    "one question": [QUESTION],
    "system": [SYSTEM, QUESTION],
    "system alone": [SYSTEM],
    "late system": [QUESTION, say("assistant", "Sun."), SYSTEM, FOLLOW_UP],
    "developer": [say("developer", "Use tools."), QUESTION],
    "turns": [SYSTEM, QUESTION, say("assistant", "Sun.\n\n"), FOLLOW_UP, say("assistant", " Rain")],
    "same role twice": [QUESTION, FOLLOW_UP],
    "unknown role": [QUESTION, say("narrator", "Later"), FOLLOW_UP],
    "empty content": [say("system", ""), say("user", ""), say("assistant", ""), say("user", "")],
    "unicode": [say("user", "\u3000日本語 🧗‍♀️ e\u0301 \"'\\ \x00\x1f\r\n{{ x }}\u2028\u00a0")],
    "parts": [say("user", [{"type": "text", "text": " One "}, {"type": "text", "text": "two"}])],
    "inline thinking": [QUESTION, say("assistant", "<think>\nHm.\n</think>\n\nSun."), FOLLOW_UP],
    "last thinking": [QUESTION, say("assistant", "<think>\nHm.\n</think>\n\nSun.")],
    "reasoning field": [QUESTION, say("assistant", "Sun.", reasoning_content="\nHm.\n")],
    "thinking field": [QUESTION, say("assistant", "Sun.", thinking="Hm."), FOLLOW_UP],
    "call": [QUESTION, say("assistant", "", tool_calls=[WEATHER])],
    "call and result": [SYSTEM, QUESTION, say("assistant", None, tool_calls=[WEATHER]), SUNNY],
    "two calls": [
        QUESTION,
        say("assistant", "Looking.", tool_calls=[WEATHER, PLAN]),
        SUNNY,
        result("plan", "No.", 2),
        say("assistant", "Sun."),
        FOLLOW_UP,
    ],
    "arguments as text": [
        QUESTION,
        say("assistant", "", tool_calls=[call("weather", '{"city": "Bern"}')], reasoning="Hm."),
        SUNNY,
    ],
    "result with no call": [QUESTION, SUNNY],
}

VARIABLES = [
    {},
    {"tools": TOOLS},
    {"enable_thinking": False, "tools": []},
    {"enable_thinking": True, "reasoning_effort": "high", "tools": TOOLS[:1]},
]


def varied():
    """(name, messages, add_generation_prompt, variables) in every combination."""
    for (name, messages), prompt, variables in itertools.product(
        CONVERSATIONS.items(), (True, False), VARIABLES
    ):
        yield name, messages, prompt, variables
