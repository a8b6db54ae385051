import subprocess
import sys
import textwrap


def write_script(folder, source, name="script.py"):
    (path := folder / name).write_text(textwrap.dedent(source))
    return path


def run_python(folder, *arguments, **options):
    """Runs a fresh interpreter, which must succeed."""
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done
