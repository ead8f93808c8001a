"""A pytest plugin that keeps, as seeds in $HBFUZZ_SEEDS, what the tests give to hbtrace."""

import hashlib
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
from bundle import MAX_BYTES, bundle, target_of

run: Callable[..., "subprocess.CompletedProcess[str]"] = harness.run


def small_files(words: list[str]) -> dict[str, bytes]:
    """What the words name, by path from the word's last part. Empty if that is too much."""
    files: dict[str, bytes] = {}
    for path in (Path(word) for word in words if word.startswith("/")):
        for file in [path, *path.rglob("*")] if os.path.isdir(path) else [path]:
            if os.path.isfile(file):
                if file.stat().st_size + sum(map(len, files.values())) > MAX_BYTES:
                    return {}
                files[str(file.relative_to(path.parent))] = file.read_bytes()
    return files


def keep_and_run(*command: object, **options: Any) -> "subprocess.CompletedProcess[str]":
    words = [str(word) for word in command]
    if words[0] == str(harness.HBTRACE) and (files := small_files(words[2:])):
        data = bundle(files)
        directory = Path(os.environ["HBFUZZ_SEEDS"]) / target_of(words[1], files)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / hashlib.sha1(data).hexdigest()).write_bytes(data)
    return run(*command, **options)


harness.run = keep_and_run
