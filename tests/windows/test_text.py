"""Arguments, pipes and the console are UTF-8, whatever the system's code pages."""

import subprocess

import pytest

from support.target import TARGET
from support.vendors import TEXT
from support.windows import CTRL_C, CTRL_D, QUESTION, TELLING_TEMPLATE, Console

UP, LEFT, RUB_OUT = "\x1b[A", "\x1b[D", "\x7f"
RUN = ["run", "m", "--no-self-check", "--threads", 1]


@pytest.fixture(autouse=True)
def _model(belay, folder, scripted):
    (folder / "telling.jinja").write_text(TELLING_TEMPLATE, encoding="utf-8", newline="")
    belay("add", "m", TARGET.spell(scripted), "--template", "telling.jinja", cwd=folder)


def run_on_bytes(belay, data):
    command, env = belay.command(*RUN), belay.environment()
    return subprocess.run(command, input=data, env=env, capture_output=True, check=False)


@pytest.mark.parametrize("text", [QUESTION, '🧗 "a  b" \\" C:\\x\\ *.* %PATH%?'])
def test_argument_arrives_whole(belay, text):
    assert f"<<{text}>>" in belay(*RUN, text, check=False).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_piped_text_arrives_whole(belay, encoding):
    result = run_on_bytes(belay, f"{QUESTION}\r\n".encode(encoding))
    assert f"<<{QUESTION}>>".encode() in result.stderr


def test_pipes_carry_bytes_unchanged(belay):
    assert run_on_bytes(belay, b"Go on").stdout == f"{TEXT}\n".encode()
    # In text mode, Ctrl-Z would end the input.
    assert b"after?>>" in run_on_bytes(belay, b"before\x1aafter?").stderr


def test_argument_reaches_another_program_whole(driver, installed):
    text = '試 "a  b" \\" C:\\x y\\'
    command = [driver("run_program"), "run", "0", TARGET.spell(installed / "belay.exe"), text]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert f'exited with status 2: belay: unknown command "{text}"' in result.stderr


def test_chat_with_editing_and_history(belay):
    with Console(belay, *RUN) as console:
        console.expect("/bye leaves >>>")
        console.type(f"{QUESTION[:-1]}x{RUB_OUT}?\r")
        console.expect(f"<<{QUESTION}>> >>>")
        console.type(f"{UP}{LEFT} 試\r")
        console.expect(f"<<{QUESTION[:-1]} 試?>> >>>")
        console.type("discarded")
        console.expect("discarded")
        console.type(CTRL_C)
        console.expect("press Ctrl-D. >>>")
        console.type("Go on\r")
        console.expect(f"{TEXT} >>>")
        console.type(CTRL_D)
        console.expect("[exit 0x0]")


def test_ctrl_c_stops_the_server_in_good_order(belay):
    with Console(belay, "serve", "--port", 0) as console:
        console.expect("listening on")
        console.type(CTRL_C)
        console.expect("[exit 0x0]")
