"""Runs one target under atheris. See bin/fuzz."""

import importlib
import logging
import sys
from pathlib import Path

from tests.fuzz import TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"usage: bin/fuzz {'|'.join(TARGETS)} [LIBFUZZER_FLAG | INPUT_FILE]...")
name, *arguments = sys.argv[1:]

import atheris  # noqa: E402

with atheris.instrument_imports(include=["zkpy"]):
    target = importlib.import_module(f"tests.fuzz.{name}")
logging.disable()

folder = Path(__file__).resolve().parents[2] / "build" / "fuzz" / name
corpus = folder / "corpus"
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(target.seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
if all(argument.startswith("-") for argument in arguments):
    arguments.append(str(corpus))
defaults = ["-max_total_time=600", "-max_len=4096", "-timeout=20", "-print_final_stats=1"]
atheris.Setup([sys.argv[0], *defaults, f"-artifact_prefix={folder}/", *arguments], target.run)
atheris.Fuzz()
