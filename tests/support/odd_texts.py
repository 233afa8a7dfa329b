"""Replies that are odd but sound, and replies that are junk, each with its prompt."""

import base64
import hashlib
import string

DIGEST = hashlib.sha256(b"rope").hexdigest()
BASE64 = base64.b64encode(bytes(30) + hashlib.sha512(b"rope").digest()).decode()
PRINTABLE = "".join(map(chr, range(33, 127)))

SOUND = {
    "rule": (
        "Write a short report.",
        f"Summary\n{'=' * 60}\n\nSales rose.\n\n{'-' * 80}\nThe end.",
    ),
    "rule at the end": ("Write a short note.", f"Back at noon.\n\n{'-' * 40}"),
    "rule alone": ("Draw a line of dashes.", "-" * 40),
    "dots": ("Print a row of 300 dots.", "." * 300),
    "contents": (
        "Make a table of contents.",
        "".join(f"Chapter {n} {'.' * 50} {7 * n}\n" for n in range(1, 6)),
    ),
    "table": (
        "Compare two knots in a table.",
        "| Knot         | Strength | Use          |\n|--------------|:--------:|--------------|\n"
        "| Figure eight | 80%      | Tying in     |\n| Bowline      | 65%      | Fixed loops  |",
    ),
    "box": ("Draw a box.", f"┌{'─' * 30}┐\n│{'Hello':^30}│\n└{'─' * 30}┘"),
    "slashed comment": (
        "Write a C++ function with a banner comment.",
        f"```cpp\n{'/' * 60}\n// Adds two numbers\n{'/' * 60}\nint add(int a, int b);\n```",
    ),
    "starred comment": (
        "Write a C file header.",
        f"```c\n/{'*' * 70}\n * main.c: the entry point\n {'*' * 70}/\n```",
    ),
    "latex comment": ("Start a LaTeX file.", f"```latex\n{'%' * 40}\n% Preamble\n{'%' * 40}\n```"),
    "lisp": (
        "Write factorial in Lisp.",
        "(defun f (n) (if (= n 0) 1 (* n (f (abs (round (max 0 (- n 1)))))))))\n\nIt recurses.",
    ),
    "indents": (
        "Show deep nesting in Python.",
        "".join(f"{'    ' * n}if x > {n}:\n" for n in range(12)) + " " * 48 + "pass",
    ),
    "traceback": (
        "Show a Python traceback.",
        f"    total = price * amount\n            {'^' * 14}\nTypeError: unsupported operand",
    ),
    "conflict": (
        "What does a merge conflict look like?",
        "```\n<<<<<<< HEAD\nmine\n=======\ntheirs\n>>>>>>> branch\n```",
    ),
    "regex": (
        "Give a regex for a strong password.",
        r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[@$!%*?&])[A-Za-z\d@$!%*?&]{8,}$",
    ),
    "brainfuck": (
        "Write hello world in Brainfuck.",
        "++++++++[>++++[>++>+++>+++>+<<<<-]>+>+>->>+[<]<-]>>.>---.+++++++..+++.>>.<-.<.+++.",
    ),
    "zeros": ("Make a list of twenty zeros.", str([0] * 20)),
    "ones": ("Make a list of twenty ones in Python.", f"ones = {[1] * 20}\nprint(ones)"),
    "matrix": ("Print a 6 by 6 matrix of ones.", "1 1 1 1 1 1\n" * 6),
    "googol": ("Write out a googol.", "A googol is 1" + "0" * 100 + "."),
    "third": ("What is 1/3 as a decimal?", "One third is 0." + "3" * 20),
    "alphabet": ("Say the alphabet.", string.ascii_uppercase),
    "digits": ("List the hex digits.", "They are 0123456789abcdef."),
    "ascii": ("List all printable ASCII characters in order.", f"Here they are:\n\n{PRINTABLE}"),
    "punctuation": ("What is string.punctuation?", f"It is `{string.punctuation}` in Python."),
    "slashes asked for": ("Print forty slashes like this: ////", "/" * 40),
    "word asked for": ("Say hello twenty times.", " ".join(["hello"] * 20)),
    "laughter": ("Laugh out loud.", "Ha" + "ha" * 15 + "! That was a good one."),
    "cheer": ("I passed my exam!", "Congratulations, that is wonderful!!!"),
    "emoji": ("Celebrate with emoji.", "Well done! " + "🎉" * 10),
    "stars": ("Rate the film.", "I give it ★★★★★"),
    "progress": ("Draw a progress bar.", f"[{'█' * 20}{'░' * 10}] 66%"),
    "digest": ("Give an example of a SHA-256 hash.", f"For example: {DIGEST}"),
    "base64": ("Give an example of base64.", f"Here is one:\n\n{BASE64}"),
    "dna": ("Show an mRNA's end.", "5'-GCUAGCAAUAAAGCUUGC" + "A" * 30 + "-3' is its poly-A tail."),
    "drugs": (
        "List some drugs.",
        "Ibuprofen acetaminophen amoxicillin metformin insulin aspirin warfarin prednisone "
        "penicillin morphine codeine naproxen tetracycline doxycycline lithium ketamine",
    ),
    "rare words": (
        "List twenty difficult words.",
        "ephemeral ubiquitous serendipity quintessential juxtaposition ambivalence paradigm "
        "dichotomy esoteric eloquent meticulous pragmatic resilient superfluous enigmatic "
        "idiosyncratic clandestine melancholy nostalgia zealous",
    ),
    "countries": (
        "Name the countries of Africa.",
        "Algeria Angola Benin Botswana Burundi Cameroon Chad Djibouti Egypt Eritrea Ethiopia "
        "Gabon Gambia Ghana Guinea Kenya Lesotho Liberia Libya Madagascar Malawi Mali Morocco",
    ),
    "german": (
        "Was ist Klettern?",
        "Klettern ist eine Fortbewegungsart, die heute vorwiegend als Sport und "
        "Freizeitbeschäftigung am Fels oder in der Halle betrieben wird.",
    ),
    "finnish": (
        "Mitä kiipeily on?",
        "Kiipeily on urheilulaji, jossa noustaan kalliota tai seinää käsien ja jalkojen avulla, "
        "yleensä köydellä varmistettuna.",
    ),
    "ukrainian": ("Яка столиця України?", "Столиця України — Київ, найбільше місто країни."),
    "chinese": (
        "什么是攀岩？",
        "攀岩是一项用手和脚攀登岩壁的运动，可以用iPhone或GoPro拍摄。哈哈哈哈！",
    ),
    "japanese": (
        "クライミングとは？",
        "クライミングは、手と足で岩壁を登るスポーツです。NPUは不要です。",
    ),
    "arabic": ("ما هو التسلق؟", "التسلق رياضة يصعد فيها الإنسان الصخور باستخدام يديه وقدميه."),
    "hindi": ("चढ़ाई क्या है?", "चढ़ाई एक खेल है जिसमें हाथों और पैरों से चट्टान पर चढ़ते हैं।"),
    "thai": ("การปีนผาคืออะไร", "การปีนผาเป็นกีฬาที่ใช้มือและเท้าปีนขึ้นหน้าผา 55555"),
    "greetings": (
        "Say hello in many languages.",
        "Hello, Привет, 你好, こんにちは, 안녕하세요, مرحبا, שלום, नमस्ते, สวัสดี, Γειά σου.",
    ),
    "russian alphabet": ("Напиши русский алфавит.", "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"),
    "formula": ("Give the wave equation.", "∂²u/∂t² = c²∇²u, with ω = 2πf and Δx·Δp ≥ ħ/2."),
    "colours": ("Print red text in a terminal.", "\x1b[31mError\x1b[0m is shown in red."),
}

# The first two are from FastFlowLM's users, and the third from Ryzen AI's.
JUNK = {
    "ascii": ')$"!56789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ',
    "slashes": "/" * 64,
    "bangs": "!" * 64,
    "short ascii": ')$"!56789:;<=>?@ABC',
    "four slashes": "////",
    "endless slashes": "/" * 2000,
    "endless bangs": "!" * 2000,
    "endless ascii": (')$"!' + PRINTABLE[20:]) * 10,
    "endless dashes": "-" * 2000,
    "endless lines": "\n" * 2000,
    "letters": "G" * 64,
    "padding": "<pad>" * 40,
    "unused": "<unused32>" * 40,
    "one word": " the" * 200,
    "doubled": " Paris Paris is is the the capital capital of of France France and and its its",
    "broken": "\ufffdk\ufffd\x07\ufffd]q\ufffd\x1f\ufffd\ufffdZ\ufffd" * 4,
    "scripts": "ิดющихחשבenezولةкраїสามutterпамการחדשlıkراتницы" * 2,
}

# What a model had said when it went bad.
OPENINGS = {
    "at once": ("What is the capital of France?", ""),
    "after a word": ("Hello", "Hello"),
    "in a sentence": ("What is the capital of France?", "The capital of France is"),
    "after a paragraph": (
        "Tell me about ropes.",
        "A climbing rope stretches under load, which softens a fall. Most are made of nylon, "
        "with a core inside a woven sheath.\n\n",
    ),
}
