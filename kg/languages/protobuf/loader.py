"""Turns the texts and descriptors of a schema into compiled files."""

import re
from collections import defaultdict

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from kg.languages.errors import InvalidSchemaError, OversizedSchemaError, excerpt, in_reference
from kg.languages.protobuf import descriptors, proto_text
from kg.languages.protobuf.compiler import (
    DESCRIPTOR,
    CompileError,
    Diagnostic,
    compile_files,
    is_known,
    known,
)
from kg.languages.protobuf.printer import print_file
from kg.languages.schema import Closure
from kg.model.limits import MAX_NESTING, TOO_DEEP

_PATH = re.compile(r"(?!(.*/)?\.\.?(/|$))[\w.][\w.+@ -]*(/[\w.+@ -]+)*")
_UNDEFINED = re.compile(r'"([\w.]+)" (?:is not defined|seems to be defined|is resolved to)')
_UNKNOWN_OPTION = re.compile(r'Option "\(([\w.]+)\)\S*" (?:unknown|is resolved to)')
_ATTEMPTS = 6
_MAX_PATH = 512


class Loader:
    def __init__(self, sources: Closure, *, lenient: bool) -> None:
        self.guesses: list[str] = []
        self.stand_ins: dict[tuple[str, str], str] = {}
        """The undefined types as they were written, by file and by the name of their stand-in."""
        self._lenient = lenient
        source = sources[-1][1]
        # One path can be only one file, so what the schema refers to directly wins.
        self._given = {name: held.text for name, held in sources if name is not None}
        self._given |= {name: held.text for name, held in source.imports.items()}
        self.root = "schema.proto"
        while self.root in self._given:
            self.root = "_" + self.root
        self._given[self.root] = source.text
        self._files: dict[str, str | FileDescriptorProto] = {}
        self._relabelled: set[str] = set()
        self._entries: dict[str, dict[str, int]] = defaultdict(dict)
        """The map entries that each file writes as messages, with their option's offset."""

    def load(self) -> dict[str, FileDescriptorProto]:
        self._gather([self.root, DESCRIPTOR])
        sent = self._files[self.root]
        if isinstance(sent, str):
            return self._compile()
        # Print and recompile, so that both forms give one descriptor and the printed text is
        # checked.
        pool = descriptors.pool_of(self._compile())
        self._files[self.root] = self._printed(
            self.root, descriptors.with_options(sent, pool), sent
        )
        files = self._compile()
        if descriptors.message_order(files[self.root]) != descriptors.message_order(sent):
            raise InvalidSchemaError(
                "whole schema: no .proto text gives the messages in this order. Send the "
                "descriptor as protoc made it."
            )
        return files

    def _gather(self, pending: list[str]) -> None:
        while pending:
            if (name := pending.pop()) in self._files:
                continue
            if name in self._given and name != DESCRIPTOR:
                text = self._given[name].removeprefix("\ufeff")
                content = descriptors.from_base64(text, self._reference(name)) or text
            else:
                content = known(name)
            if not isinstance(content, str):
                content.name = name
                paths = [*content.dependency, *content.option_dependency]
                if all(map(self._is_available, paths)):
                    self._files[name] = content
                    pending += paths
                    continue
                if not self._lenient:
                    missing = next(path for path in paths if not self._is_available(path))
                    raise self._error(name, None, _missing(str(missing)))
                content = self._printed(name, content, content)
            pending += self._add_text(name, content)

    def _add_text(self, name: str, text: str) -> list[str]:
        """Prepares a text for the compiler, and returns the paths that it imports."""
        words = proto_text.tokens(text)
        if not words:
            raise self._error(name, None, "it is empty. Declare a message.")
        if proto_text.depth(words) > MAX_NESTING:
            raise OversizedSchemaError(str(self._error(name, None, f"it is {TOO_DEEP}")))
        edits: list[proto_text.Edit] = []
        if proto_text.declared_syntax(words) is None:
            self._raise_unless_lenient(
                name, 1, 'there is no syntax line. Begin with: syntax = "proto3";'
            )
            edits.append((0, 0, 'syntax = "proto3"; '))
        for entry, edit in proto_text.map_entry_options(words):
            self._entries[name][entry] = edit[0]
            edits.append(edit)
        paths = []
        for statement in proto_text.imports(words):
            if self._is_available(statement.path):
                paths.append(statement.path)
            else:
                self._raise_unless_lenient(
                    name, proto_text.line_at(text, statement.start), _missing(statement.path)
                )
                edits.append((statement.start, statement.end, ""))
        self._files[name] = proto_text.edited(text, edits)
        return paths

    def _is_available(self, path: object) -> bool:
        if not isinstance(path, str) or path == self.root or not _is_plain(path):
            return False
        return path in self._given or is_known(path)

    def _printed(self, name: str, file: object, sent: FileDescriptorProto) -> str:
        try:
            text = print_file(file, descriptors.comments(sent))
        except (LookupError, TypeError, ValueError):
            raise self._error(
                name, None, "the descriptor is not valid. Send it as protoc made it."
            ) from None
        # A name or a default in a descriptor can spell anything, an import too.
        declared = {*sent.dependency, *sent.option_dependency}
        if any(found.path not in declared for found in proto_text.imports(proto_text.tokens(text))):
            raise self._error(name, None, "a name or a default is not valid. Correct it.")
        return text

    def _compile(self) -> dict[str, FileDescriptorProto]:
        for attempts_left in reversed(range(_ATTEMPTS)):
            given = {n: file for n, file in self._files.items() if not isinstance(file, str)}
            if len(given) == len(self._files):
                return given
            try:
                return self._with_entries(given | compile_files(self._files))
            except CompileError as error:
                diagnostic = error.diagnostics[0]
                if not (self._lenient and attempts_left and self._repair(error.diagnostics)):
                    break
        raise self._refusal(diagnostic)

    def _with_entries(
        self, files: dict[str, FileDescriptorProto]
    ) -> dict[str, FileDescriptorProto]:
        for name, written in self._entries.items():
            for entry in proto_text.restore_map_entries(files[name], written, files.values()):
                raise self._error(
                    name,
                    proto_text.line_at(self._given[name], written[entry]),
                    f"{excerpt(entry)} has the option map_entry, but is not the key and the value "
                    "of one repeated field beside it. Write that field as map<key, value>.",
                )
        return files

    def _repair(self, diagnostics: list[Diagnostic]) -> bool:
        by_file = defaultdict(list)
        for diagnostic in diagnostics:
            by_file[diagnostic.file].append(diagnostic)
        # The first file has the cause. Files that only import a broken one come after it.
        name, own = next(iter(by_file.items()))
        if not isinstance(text := self._files[name], str):
            return False
        types = {m[1]: c for c in own if (m := _UNDEFINED.match(c.message))}
        options = {m[1]: c for c in own if (m := _UNKNOWN_OPTION.match(c.message))}
        if types:
            text, stand_ins = proto_text.with_types(text, types)
            self.stand_ins |= {(name, key): written for key, written in stand_ins.items()}
        elif options:
            text = proto_text.without_options(text, options)
        elif name not in self._relabelled and _has_labels(text):
            self._relabelled.add(name)
            text = proto_text.as_proto2(text)
            self._raise_unless_lenient(
                name, None, "it is read as proto2. Use the labels of one syntax, and name it."
            )
        else:
            return False
        self.guesses += [str(self._refusal(c)) for c in (types or options).values()]
        self._files[name] = text
        self._gather([statement.path for statement in proto_text.imports(proto_text.tokens(text))])
        return True

    def _refusal(self, diagnostic: Diagnostic) -> InvalidSchemaError:
        problem = f"{excerpt(diagnostic.message, 300).rstrip('.')}. Correct it there."
        if match := _UNDEFINED.match(diagnostic.message):
            problem = (
                f'the type "{excerpt(match[1])}" is not defined. Define it, or import its file '
                "and add that as a reference."
            )
        elif match := _UNKNOWN_OPTION.match(diagnostic.message):
            problem = (
                f'the option "{excerpt(match[1])}" is not defined. Import its file, and add that '
                "as a reference."
            )
        elif "recursion limit" in diagnostic.message:
            error = self._error(
                diagnostic.file, diagnostic.line, "it nests too deeply. Flatten it."
            )
            return OversizedSchemaError(str(error), error.line)
        return self._error(diagnostic.file, diagnostic.line, problem)

    def _raise_unless_lenient(self, name: str, line: int | None, problem: str) -> None:
        if not self._lenient:
            raise self._error(name, line, problem)
        self.guesses.append(str(self._error(name, line, problem)))

    def _error(self, name: str, line: int | None, problem: str) -> InvalidSchemaError:
        place = in_reference(self._reference(name)) + (f"line {line}" if line else "whole schema")
        return InvalidSchemaError(f"{place}: {problem}", line if name == self.root else None)

    def _reference(self, name: str) -> str | None:
        return None if name == self.root else name


def _is_plain(path: str) -> bool:
    return len(path) <= _MAX_PATH and bool(_PATH.fullmatch(path))


def _has_labels(text: str) -> bool:
    return proto_text.declared_syntax(proto_text.tokens(text)) in ("proto2", "proto3")


def _missing(path: str) -> str:
    if not _is_plain(path):
        return f'the import "{excerpt(path)}" is not a plain path. Use one like "shop/money.proto".'
    return (
        f'the import "{excerpt(path)}" is not among the references, and no file is read. Add a '
        "reference of that name."
    )
