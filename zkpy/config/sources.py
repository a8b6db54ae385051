"""Where settings come from: properties files and the JVM's flag variables."""

from collections.abc import Mapping

import javaproperties

from zkpy.config.entry import ConfigError, Entry

FILE_CHARS_MAX = 1 << 20
FLAG_VARIABLES = ("SERVER_JVMFLAGS", "JVMFLAGS")  # the later one wins


def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(FILE_CHARS_MAX + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    if len(text) > FILE_CHARS_MAX:
        raise ConfigError(f"{path}: longer than the limit of {FILE_CHARS_MAX} characters")
    if "\0" in text:
        raise ConfigError(f"{path}: holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return text


def read_entries(path: str, warnings: list[str]) -> list[Entry]:
    """The entries of a Java properties file. Of two with the same key, the later is kept."""
    return parse_entries(read_text(path), path, warnings)


def parse_entries(text: str, source: str, warnings: list[str]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    line = 1
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                entry = Entry(element.key, element.value.strip(), source, line)
                if earlier := entries.get(entry.key):
                    warnings.append(earlier.remark(f"has no effect: line {line} sets it again"))
                entries[entry.key] = entry
            line += element.source.count("\n")
    except javaproperties.InvalidUEscapeError:
        key = text.split("\n")[line - 1].replace("=", " ").replace(":", " ").split()[0]
        cause = "\\u starts an escape of four hex digits; in a path, write / or \\\\"
        raise Entry(key, "", source, line).error(cause) from None
    return list(entries.values())


def read_flags(
    environ: Mapping[str, str], warnings: list[str], variables: tuple[str, ...] = FLAG_VARIABLES
) -> list[Entry]:
    """The -D flags, under their full names. Like the shell, this splits at blanks and knows no quotes."""
    entries: dict[str, Entry] = {}
    for variable in variables:
        for word in environ.get(variable, "").split():
            if word.startswith("-D"):
                name, _, value = word[2:].partition("=")
                entries[name] = Entry(name, value, variable)
            elif word.startswith("-javaagent"):
                cause = "has no effect: there is no JVM, so an exporter's port will be missing"
                warnings.append(Entry("-javaagent", "", variable).remark(cause))
            elif word.startswith(('"-D', "'-D")):
                raise Entry(word[1:].partition("=")[0], "", variable).error("remove the quotes around it")
    return list(entries.values())
