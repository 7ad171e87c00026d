"""Finds names that two files define in one namespace. Usage: one_definition.py FOLDER...

No compiler sees such a pair unless one file includes both, and the linker then silently keeps one of the two
definitions' inline functions. This reads the text, so it needs no build and covers every build's files.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TOKEN = re.compile(
    r"""(?P<skipped>//[^\n]*|/\*.*?\*/|^[ \t]*\#(?:\\\n|[^\n])*|\[\[.*?\]\])
      | (?:u8|[uUL])?R"(?P<fence>[^(\s]*)\(.*?\)(?P=fence)"
      | (?:u8|[uUL])?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
      | \d[\w.']* | operator\s*(?:\(\)|[^\w\s(]+) | \w+(?:::\w+)* | ->|\S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
TYPE_WORDS = {"struct", "class", "union", "enum"}
BUILT_IN = {"int", "long", "short", "char", "double", "const", "unsigned"}


@dataclass(frozen=True)
class Definition:
    name: str
    file: Path
    line: int
    # The linker reports two ordinary functions itself, and a build may choose between two files of them.
    ordinary: bool


def after_group(words: list[str], start: int) -> int:
    """The place after the bracket that closes the one at `start`."""
    opener, depth = words[start], 0
    for place in range(start, len(words)):
        depth += (words[place] == opener) - (words[place] == CLOSERS[opener])
        if depth == 0:
            return place + 1
    return len(words)


def split_outside_brackets(words: list[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    place = 0
    while place < len(words):
        end = after_group(words, place) if words[place] in CLOSERS else place + 1
        if words[place] == separator:
            parts.append([])
        else:
            parts[-1] += words[place:end]
        place = end
    return parts


def parameter_types(words: list[str]) -> str:
    """As they are spelled, without names and defaults."""
    types = []
    for parameter in split_outside_brackets(words, ","):
        kept = split_outside_brackets(parameter, "=")[0]
        if kept and kept[-1].isidentifier() and kept[-1] not in BUILT_IN and set(kept[:-1]) - {"const"}:
            kept = kept[:-1]
        types.append(" ".join(kept))
    return ", ".join(types)


def defined_by(head: list[str], end: str, in_header: bool) -> tuple[str, bool] | None:
    """The name that a declaration defines for other files too, and whether it is an ordinary function's.

    `head` is what comes before the declaration's first `{`, `=` or `;`, which is `end`.
    """
    merged = in_header or bool({"inline", "template"} & set(head))
    while head[:1] == ["template"] and head[1:2] == ["<"]:
        head = head[after_group(head, 1) :]
    if "alignas" in head:
        place = head.index("alignas")
        head = head[:place] + head[after_group(head, place + 1) :]
    if not head or ("static" in head and not in_header):
        return None
    before_bases = [word for word in split_outside_brackets(head, ":")[0] if word not in TYPE_WORDS | {"final"}]
    if head[0] in TYPE_WORDS and "(" not in before_bases:
        return ("".join(before_bases), False) if end == "{" and before_bases else None
    place = 0
    while place < len(head) and head[place] != "(":
        place = after_group(head, place) if head[place] == "<" else place + 1
    if place < len(head):
        if end != "{" or place == 0:
            return None
        parameters = parameter_types(head[place + 1 : after_group(head, place) - 1])
        constant = " const" if head[after_group(head, place) :][:1] == ["const"] else ""
        return f"{head[place - 1]}({parameters}){constant}", not merged and "constexpr" not in head
    # An alias, a concept or a variable. Those of a source file are its own, or the linker's to report.
    if merged and end != ";" and "extern" not in head:
        return head[head.index("[") - 1 if "[" in head else -1], False
    return None


def definitions(file: Path) -> Iterator[Definition]:
    text = file.read_text()
    tokens = [token for token in TOKEN.finditer(text) if not token["skipped"]]
    words = [token[0] for token in tokens]
    scopes: list[str] = []
    start = place = 0
    while place < len(words):
        word, head = words[place], words[start:place]
        if word in "([" or (word == "<" and head[-1:] == ["template"]):
            place = after_group(words, place)
            continue
        if word not in ("{", "}", "=", ";"):
            place += 1
            continue
        if word == "}":
            del scopes[-1:]
        elif word == "{" and head[-1:] == ["namespace"]:
            place = after_group(words, place) - 1  # What an anonymous namespace holds is the file's own.
        elif word == "{" and (head[-2:-1] == ["namespace"] or head[-2:] == ["extern", '"C"']):
            scopes.append(head[-1] if head[-2] == "namespace" else "")
        else:
            if found := defined_by(head, word, file.suffix in (".hpp", ".cuh")):
                line = text.count("\n", 0, tokens[start].start()) + 1
                yield Definition("::".join([*filter(None, scopes), found[0]]), file, line, found[1])
            if word == "{":
                place = after_group(words, place) - 1
            while word == "=" and place < len(words) and words[place] != ";":
                place = after_group(words, place) if words[place] in "([{" else place + 1
        start = place = place + 1


def main() -> int:
    files = [file for folder in sys.argv[1:] for file in sorted(Path(folder).rglob("*"))]
    by_name: dict[str, dict[Path, Definition]] = {}
    for file in files:
        if file.suffix in (".cpp", ".hpp", ".cu", ".cuh"):
            for definition in definitions(file):
                by_name.setdefault(definition.name, {}).setdefault(file, definition)
    clashes = [
        list(found.values())
        for found in by_name.values()
        if len(found) > 1 and not all(each.ordinary for each in found.values())
    ]
    for first, *others in clashes:
        for other in others:
            print(f"{other.file}:{other.line}: {other.name} is also defined at {first.file}:{first.line}")
    print(f"one definition: {len(by_name) - len(clashes)} of {len(by_name)} names have only one")
    return 0 if by_name and not clashes else 1


if __name__ == "__main__":
    sys.exit(main())
