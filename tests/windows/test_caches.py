"""Other programs' caches below the user's profile."""

import json
import shutil
import subprocess

from support.program import BUILD, PATIENCE
from support.target import TARGET

NAME = "qwen2.5-1.5b-instruct-qnn-npu:2"
FLAGS = ["Hello", "--no-self-check", "--temperature", "0", "--max-tokens", "6"]


def test_a_foundry_model_falls_back_to_lemonades_file(
    belay, installed, folder, tmp_path, tiny_gguf
):
    npu = folder / ".foundry/cache/models/Microsoft" / NAME.replace(":", "-") / "v2"
    cpu = folder / ".cache/huggingface/hub/models--Qwen--Qwen2.5-1.5B-Instruct-GGUF/snapshots/0a"
    npu.mkdir(parents=True)
    cpu.mkdir(parents=True)
    (npu / "genai_config.json").write_text('{"model": {"type": "qwen2"}}')
    (npu / "inference_model.json").write_text(json.dumps({"Name": NAME}))
    gguf = shutil.copy(tiny_gguf(), cpu / "q-F16.gguf")

    # Wine replaces a USERPROFILE that it is started with.
    script = tmp_path / "as_user.bat"
    script.write_text('@set "USERPROFILE=%PROFILE%"\n@"%PROGRAM%" %*\n', newline="\r\n")
    shell = [BUILD / "emulator", "cmd"] if TARGET.emulator else ["cmd"]
    program = TARGET.spell(installed / "belay.exe")
    env = belay.environment({"PROFILE": TARGET.spell(folder), "PROGRAM": program, "HF_HOME": None})

    def output(*args):
        command = [*shell, "/c", TARGET.spell(script), *args]
        return subprocess.check_output(
            command, env=env, input="", timeout=PATIENCE, encoding="utf-8"
        )

    variants = json.loads(output("show", "--json", NAME))["variants"]
    assert [variant["path"] for variant in variants] == [TARGET.spell(npu), TARGET.spell(gguf)]
    assert output("run", NAME, *FLAGS) == belay("run", gguf, *FLAGS).stdout
