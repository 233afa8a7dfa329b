"""Chats, pulls and failovers, as a user would make them."""

import json
import re

import pytest

from store.mock_hub import Fault, Hub
from support.program import PATIENCE
from support.reciting import SPEAKERS
from support.rig import UNCHECKED, attempt

pytestmark = [pytest.mark.slow, pytest.mark.native("the browser runs on this machine")]

THINKER = SPEAKERS["tags"]
QUESTION = "Who leads?"
THOUGHT = "The user asks about *ropes*."
MARKDOWN = """## Roles

The **leader** climbs, and the *second* holds `the_rope`. See [knots](https://example.com/a_(b)).

1. Tie in
   - check the knot
2. Climb

| Role | Metres |
|---|--:|
| Leader | 30 |

> Slack!

```python
if a < b and 2 * 3 * 4:
    print("**on belay**")
```"""
HOSTILE = [
    "<script>window.harmed = 1</script>",
    '<img src=x onerror="window.harmed = 1">',
    "<style>body {display: none}</style> &amp;",
    "[click](javascript:window.harmed=1)",
    "[click](data:text/html,a)",
]


def user(content):
    return {"role": "user", "content": content}


def reciter(rig, driver, answer, folder="a", dies_after=None):
    rig.belay.path = driver("reciting_belay")
    prompt = THINKER.prompt([user(QUESTION)])
    dies_at = dies_after and len(THINKER.encode(prompt + dies_after))
    line = THINKER.line(prompt, THINKER.says(THOUGHT, answer))
    return THINKER.write(rig.folder / folder, line, dies_at=dies_at)


def ask(page, expect, question=QUESTION):
    """By keyboard alone. Gives the reply, once it has ended."""
    count = page.locator(".reply").count()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    expect(page.get_by_label("Message")).to_be_focused()
    page.keyboard.insert_text(question)
    page.keyboard.press("Enter")
    reply = page.locator(".reply").nth(count)
    expect(reply).to_have_attribute("aria-busy", "false", timeout=PATIENCE * 1000)
    return reply


def fits(page):
    return page.evaluate(
        "[...document.querySelectorAll('html, main, #scroller')]"
        ".every((box) => box.scrollWidth <= box.clientWidth)"
    )


def test_a_chat_shows_markdown_and_folds_its_thinking(rig, driver, visit, expect):
    rig.install(reciter(rig, driver, MARKDOWN))
    page = visit(rig.serve(*UNCHECKED), viewport={"width": 320, "height": 640})
    reply = ask(page, expect)
    answer = reply.locator("> .prose")
    for selector, texts in {
        "h4": ["Roles"],
        "strong": ["leader"],
        "em": ["second"],
        "p code": ["the_rope"],
        'a[href="https://example.com/a_(b)"]': ["knots"],
        "ol > li > ul > li": ["check the knot"],
        "ol > li > p": ["Tie in", "Climb"],
        "td": ["Leader", "30"],
        "blockquote": ["Slack!"],
        "pre": ['if a < b and 2 * 3 * 4:\n    print("**on belay**")'],
    }.items():
        assert answer.locator(selector).all_text_contents() == texts
    thought = reply.get_by_text("The user asks about ropes.")
    expect(thought).to_be_hidden()
    reply.get_by_text("Thinking").press("Enter")
    expect(thought).to_be_visible()
    assert fits(page)

    page.get_by_label("Message").focus()
    with page.expect_request("**/api/chat") as second:
        ask(page, expect, "And then?")
    said = {"role": "assistant", "content": MARKDOWN, "thinking": THOUGHT}
    assert second.value.post_data_json["messages"] == [user(QUESTION), said, user("And then?")]
    page.get_by_role("button", name="New chat").press("Enter")
    with page.expect_request("**/api/chat") as fresh:
        ask(page, expect)
    assert fresh.value.post_data_json["messages"] == [user(QUESTION)]
    for view in "Models", "Health":
        page.get_by_role("link", name=view).press("Enter")
        expect(page.get_by_role("region", name=view).locator(".variant")).to_be_visible()
        assert fits(page)


def test_html_and_script_stay_text(rig, driver, visit, expect):
    rig.install(reciter(rig, driver, "\n\n".join([*HOSTILE, "![a](http://example.com/a.png)"])))
    page = visit(rig.serve(*UNCHECKED))
    reply = ask(page, expect)
    assert reply.locator("> .prose > p").all_text_contents() == [*HOSTILE, "a"]
    assert reply.locator("a").count() == 1
    ask(page, expect, HOSTILE[1])
    expect(page.locator(".question").last).to_have_text(HOSTILE[1])
    assert not page.locator("#transcript :is(script, img, style)").count()
    assert page.evaluate("window.harmed") is None


def test_markdown_cut_anywhere_or_run_wild_loses_no_word(serve, visit):
    wild = [start * 3000 + " end" for start in ("> ", "- ", "*", "**a ", "[", "`", "_a ", "|-")]
    texts = [MARKDOWN[:size] for size in range(len(MARKDOWN))] + wild
    script = """async (texts) => {
        const { markdown } = await import("./page/markdown.js");
        return texts.map((text) => markdown(text).map((node) => node.outerHTML).join(""));
    }"""
    for text, shown in zip(texts, visit(serve()).evaluate(script, texts), strict=True):
        assert all(word in shown for word in set(re.findall("[A-Za-z]+", text))), text[:300]


def test_a_failover_is_marked_where_it_happened(rig, driver, visit, expect):
    before = THINKER.says(THOUGHT, MARKDOWN).partition("knot\n")[0] + "knot\n2"
    rig.install(reciter(rig, driver, MARKDOWN, "a", before), reciter(rig, driver, MARKDOWN, "b"))
    page = visit(rig.serve(*UNCHECKED))
    reply = ask(page, expect)
    expect(reply.locator("mark")).to_have_text("continued on variant 2")
    expect(reply.locator("ul > li")).to_have_text("check the knotcontinued on variant 2")
    expect(reply.locator("ol > li > p")).to_have_text(["Tie in", "Climb"])
    expect(reply.locator("footer")).to_contain_text("Variant 1 (a) failed after")
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#variants .variant").last).to_contain_text("ready")
    expect(page.locator("#faults li")).to_contain_text("its worker crashed")
    expect(page.locator(".plot circle")).to_have_count(1)


def test_a_real_models_reply_survives_a_killed_engine(rig, smollm, visit, expect, tmp_path):
    """Its screenshot is docs/failover.png."""
    question, settings = "Briefly, what is the water cycle?", {"temperature": 0}
    first = rig.variant("first-choice", smollm, "SIGKILL decode 42")
    rig.install(first, rig.variant("fallback", smollm), name="smollm2:135m")
    server = rig.serve("--no-self-check")
    page = visit(server, viewport={"width": 800, "height": 530}, device_scale_factor=1.5)

    def make_greedy(route):
        route.continue_(post_data=json.dumps(route.request.post_data_json | {"options": settings}))

    page.route("**/api/chat", make_greedy)
    reply = ask(page, expect, question)
    page.screenshot(path=tmp_path / "failover.png")
    expect(reply.locator("footer")).to_contain_text("killed by SIGKILL")
    shown = reply.locator("> .prose").inner_text().replace("continued on variant 2", "", 1)
    whole = attempt(server, "/api/chat", question, model="smollm2:135m", options=settings).text
    assert reply.locator("mark").count() == 1
    assert re.findall("[A-Za-z]+", shown) == re.findall("[A-Za-z]+", whole)


def test_a_reply_streams_and_can_be_stopped_and_a_lost_server_is_named(rig, tiny, visit, expect):
    rig.install(rig.variant("a", tiny("llama"), "crawl decode 12", "crawl decode 12"))
    (rig.folder / "a/generation_config.json").unlink(missing_ok=True)
    (rig.folder / "a/generation_config.json").write_text('{"do_sample": false, "top_k": 1}')
    server = rig.serve(*UNCHECKED)
    page = visit(server)
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.keyboard.type("hi\n")
    expect(page.locator(".reply > .prose")).not_to_be_empty()
    page.keyboard.press("Escape")
    expect(page.locator(".reply footer")).to_have_text("Stopped.")
    server.stop()
    expect(ask(page, expect, "again")).to_contain_text("The server does not answer")
    expect(page.get_by_label("Message")).to_have_value("again")


def test_a_pull_shows_its_progress_and_then_the_model(serve, tiny_gguf, visit, expect, request):
    weights = tiny_gguf("llama").read_bytes()
    hub = Hub()
    request.addfinalizer(hub.stop)
    hub.repositories["o/r"] = {"m-Q4_K_M.gguf": weights}
    hub.faults["m-Q4_K_M.gguf"] = [Fault(hold_at=len(weights) // 2)]
    server = serve(*UNCHECKED, "--ctx-len", 64, env={"HF_ENDPOINT": hub.url, "no_proxy": "*"})
    page = visit(server)
    page.get_by_role("link", name="Pull one").click()
    for name in "o/absent", "o/r":
        page.get_by_label("Pull a model").fill(name)
        page.keyboard.press("Enter")
    expect(page.locator("#pulls .problem")).to_contain_text("o/absent")
    expect(page.get_by_label("Pulling o/r")).to_have_attribute("value", re.compile(r"^0\.[345]"))
    hub.release.set()
    page.get_by_role("button", name="Chat: o/r").click()
    expect(ask(page, expect, "hi").locator("footer")).to_contain_text("m-Q4_K_M.gguf on CPU")

    page.get_by_role("link", name="Models").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove: o/r").click()
    expect(page.locator("#installed")).to_have_text("None yet.")
    assert server.get("/api/tags").json()["models"] == []


def test_it_asks_for_the_key(rig, driver, visit, expect):
    rig.install(reciter(rig, driver, "Ann"))
    page = visit(rig.serve(*UNCHECKED, "--api-key", "sesame"), color_scheme="dark")
    for key in "wrong", "sesame":
        expect(page.get_by_label("API key", exact=True)).to_be_focused()
        page.keyboard.type(f"{key}\n")
        expect(page.get_by_text("That key is wrong.")).to_be_visible(visible=key == "wrong")
    expect(ask(page, expect).locator("> .prose")).to_have_text("Ann")
    page.reload()
    expect(ask(page, expect).locator("> .prose")).to_have_text("Ann")
