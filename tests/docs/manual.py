"""Runs the commands and snippets of the manual, each page in a folder of its own, and checks its links.

A block of `sh`, `python` or `console` is run unless a comment `<!-- Not run: REASON -->` stands before it, or it runs a
benchmark for no picture. A `console` block is one line `$ COMMAND` and then what that must print, where `...` stands
for anything and lines may be broken anew. A block that starts with a comment that is only a file's name is saved under
that name. Each page starts with the bundled examples, `tests`, and what `samples.py` makes.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BLOCK = re.compile(r"(<!-- Not run: [^\n]+ -->\n+)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# The window of each command is closed once it is complete.
WINDOW = '''fusescope() { command fusescope "$@" --size 1280x720 --theme light --screenshot "${PICTURE:-a.png}"; }\n'''


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page.name}: the link to {path}#{anchor} is broken")
    return broken


def check_output(block: str, folder: Path) -> list[str]:
    command, _, shown = block.removeprefix("$ ").partition("\n")
    printed = subprocess.run(["bash", "-ec", command], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                             text=True).stdout
    pattern = ".*".join(re.escape(" ".join(piece.split())) for piece in shown.split("..."))
    if re.fullmatch(pattern, " ".join(printed.split())):
        return []
    return [f"{folder.name}.md: this is not what it prints:\n{block}It prints:\n{printed}"]


def run_page(page: Path, samples: Path, folder: Path, takes_pictures: bool) -> list[str]:
    shutil.copytree(samples, folder, symlinks=True)
    text = page.read_text()
    faults = []
    earlier = "from samples import *\n"
    for block in BLOCK.finditer(text):
        excuse, language, code = block.groups()
        picture = re.match(r"\s*!\[[^]]*\]\((images/[^)]+)\)", text[block.end():])
        saved = {"PICTURE": str(page.parent / picture[1])} if picture and takes_pictures else {}
        if excuse or (re.search("tests/bench|bench_", code) and not saved):
            continue
        if name := re.match(r"(?:#|//) (\w+\.\w+)\n", code):
            (folder / name[1]).write_text(code)
            continue
        if language == "console":
            faults += check_output(code, folder)
        if language not in ("sh", "python"):
            continue
        if language == "python":
            # Only imports carry over, so that nothing is run twice.
            (folder / "snippet.py").write_text(earlier + code)
            earlier += "".join(re.findall(r"^(?:import|from) .*\n", code, re.MULTILINE))
        command = ["python", "snippet.py"] if language == "python" else ["bash", "-ec", WINDOW + code]
        done = subprocess.run(command, cwd=folder, env=os.environ | saved, capture_output=True, text=True)
        if done.returncode != 0:
            faults.append(f"{page.name}: this failed:\n{code}{done.stderr[-1500:]}")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pages", type=Path, nargs="*")
    parser.add_argument("--pictures", action="store_true", help="retake each picture that follows its command")
    args = parser.parse_args()
    build = args.build.resolve()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ.update(PATH=f"{build}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}", JAX_PLATFORMS="cpu",
                          PYTHONPATH=f"{build}/python", FUSESCOPE_PYTHON=sys.executable, QT_QPA_PLATFORM="offscreen",
                          XDG_CONFIG_HOME=temporary, OTHER_PYTHON=sys.executable, DISPLAY="", WAYLAND_DISPLAY="",
                          JAX_HLO_SOURCE_FILE_CANONICALIZATION_REGEX=".*/")
        samples = Path(temporary, "samples")
        shutil.copytree(ROOT / "resources/examples", samples)
        (samples / "tests").symlink_to(ROOT / "tests")
        shutil.copy(HERE / "samples.py", samples)
        shutil.copy(ROOT / "resources/examples/softmax.hlo", samples / "model.hlo")
        shutil.copy(ROOT / "resources/devices/a100.json", samples / "my-card.json")
        subprocess.run([sys.executable, "samples.py"], cwd=samples, check=True)
        faults = []
        for page in args.pages or [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]:
            faults += run_page(page.resolve(), samples, Path(temporary, page.stem), args.pictures) + broken_links(page)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
