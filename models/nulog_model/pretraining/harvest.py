"""Collect format strings and identifiers from Debian packages: C, Java, Python and Go."""

import ast
import io
import json
import re
import struct
import subprocess
import tarfile
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

# A placeholder is one private-use character, by what its format says of the value.
ANY, INTEGER, HEX, FLOAT = "\ue000", "\ue001", "\ue002", "\ue003"
PLACEHOLDER = re.compile(f"[{ANY}-{FLOAT}]")

# Accuracy is measured on these systems' logs, so even code that only talks to them is left out.
_MEASURED = re.compile(
    r"hadoop|hdfs|spark|zookeeper|openstack|keystone|nova\b|ssh|(?<![a-z])pam|httpd|apache2|android"
    r"|linux",
    re.IGNORECASE,
)
_MEASURED_PATH = re.compile(_MEASURED.pattern.removesuffix("|linux"), re.IGNORECASE)
_CONVERSION = re.compile(
    r"%(?:\(\w+\)|\d\$)?[-+#0']*[\d*]*(?:\.[\d*]+)?(?:hh|ll|[hlzjtL])?([a-zA-Z%])|\{\w*\}|\x01"
)
_BY_LETTER = {
    **dict.fromkeys("diuo", INTEGER),
    **dict.fromkeys("xXp", HEX),
    **dict.fromkeys("fge", FLOAT),
    "q": f'"{ANY}"',
    "%": "%",
}
_C_STRING = re.compile(rb"(?<=\0)[ -~\t\n]{6,240}(?=\0)")
_GO_CALL = re.compile(
    r'\.(?:Debug|Info|Warn|Warning|Error|Fatal|Print|Notice|Trace)\w*\("([^"\\]{6,240})"'
)
_PYTHON_CALL = re.compile(r"debug|info|warn|warning|error|exception|critical|msg|log|\w+Error")
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[_.][A-Za-z][A-Za-z0-9]*)*")
_NOT_A_MESSAGE = re.compile(r"[^ -~\ue000-\ue003]|^[-#<$/;,.)*]|--\w|</|\\|   |\(\)[A-Z]|;L|\$\{")
_PROSE = re.compile(r"[A-Za-z][a-z]{2}")


@dataclass(frozen=True)
class Source:
    """What one package gave."""

    name: str
    formats: list[str]
    identifiers: list[str]


def harvest(cache: Path) -> list[Source]:
    """Download the listed packages with apt, and read each once."""
    listing = (files(__package__) / "packages.txt").read_text()
    names = re.sub("#.*", "", listing).split()
    archives = cache / "debs"
    archives.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in names if not any(archives.glob(f"{name}_*.deb"))]:
        subprocess.run(["apt-get", "download", *missing], cwd=archives, check=True)
    sources = []
    for name in names:
        archive = max(archives.glob(f"{name}_*.deb"))
        kept = archive.with_suffix(".json")
        if not kept.exists():
            kept.write_text(json.dumps(vars(_read_package(name, archive))))
        sources.append(Source(**json.loads(kept.read_text())))
    return sources


def as_format(text: str) -> str | None:
    """`text` with our placeholders, or None if it does not read like a log message."""
    text = _CONVERSION.sub(lambda found: _BY_LETTER.get(found[1], ANY), text)
    if text.endswith(("=", " ")):
        text += ANY
    text = text.strip()
    if _NOT_A_MESSAGE.search(text) or _MEASURED.search(text) or len(text) > 240:
        return None
    words = len(_PROSE.findall(text))
    if PLACEHOLDER.search(text):
        return text if words >= 2 and (" " in text or "=" in text) else None
    return text if words >= 3 and 1 <= text.count(" ") <= 16 else None


def _read_package(name: str, archive: Path) -> Source:
    unpacked = subprocess.run(
        ["dpkg-deb", "--fsys-tarfile", archive], capture_output=True, check=True
    )
    strings: set[str] = set()
    with tarfile.open(fileobj=io.BytesIO(unpacked.stdout)) as tar:
        for member in tar:
            if member.isfile() and not _MEASURED_PATH.search(member.name):
                content = tar.extractfile(member)
                assert content is not None
                strings.update(_strings(member.name, content.read()))
    identifiers = (
        text
        for text in strings
        if 3 <= len(text) <= 48 and _IDENTIFIER.fullmatch(text) and not _MEASURED.search(text)
    )
    return Source(name, sorted(set(filter(None, map(as_format, strings)))), sorted(identifiers))


def _strings(path: str, content: bytes) -> Iterator[str]:
    if content.startswith(b"\x7fELF"):
        yield from (found.decode().rstrip("\n") for found in _C_STRING.findall(content))
    elif path.endswith(".jar"):
        with zipfile.ZipFile(io.BytesIO(content)) as jar:
            for name in jar.namelist():
                if name.endswith(".class") and not _MEASURED_PATH.search(name):
                    yield from java_strings(jar.read(name))
                elif name.endswith(("LocalStrings.properties", "essages.properties")):
                    yield from re.findall(
                        r"(?m)^[\w.]+ *= *(.+)$", jar.read(name).decode("latin-1")
                    )
    elif path.endswith(".py"):
        yield from python_strings(content)
    elif path.endswith(".go") and not path.endswith("_test.go"):
        yield from _GO_CALL.findall(content.decode(errors="replace"))


def java_strings(class_file: bytes) -> Iterator[str]:
    """The constant pool's texts. Literals that were concatenated around values are joined again."""
    sizes = {5: 8, 6: 8, 7: 2, 8: 2, 15: 3, 16: 2, 19: 2, 20: 2}
    (count,) = struct.unpack_from(">H", class_file, 8)
    texts, literals = {}, []
    position, index = 10, 1
    while index < count:
        tag, first = struct.unpack_from(">BH", class_file, position)
        if tag == 1:
            texts[index] = class_file[position + 3 : position + 3 + first].decode(errors="replace")
        elif tag == 8:
            literals.append(first)
        position += 3 + first if tag == 1 else 1 + sizes.get(tag, 4)
        index += 2 if tag in (5, 6) else 1
    message = ""
    for text in (texts.pop(literal, "") for literal in literals):
        if message.endswith(tuple(" =:[('")) and text.startswith(tuple(" ,;])'")):
            message += ANY + text
        else:
            yield message
            message = text
    yield message
    yield from texts.values()


def python_strings(source: bytes) -> Iterator[str]:
    """The first argument of each logging call and exception, and the names of attributes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        if not (isinstance(node, ast.Call) and node.args):
            continue
        if not _PYTHON_CALL.fullmatch(getattr(node.func, "attr", getattr(node.func, "id", ""))):
            continue
        for part in ast.walk(node.args[0]):
            if isinstance(part, ast.JoinedStr):
                yield "".join(
                    str(value.value) if isinstance(value, ast.Constant) else ANY
                    for value in part.values
                )
                break
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield part.value
                break
