"""YAML to located values, in one pass over the parser's events.

YAML's own typing of scalars is left out, since it reads `no` as false, `010` as 8 and `1e-6` as text.
"""

import gc
import re
from typing import Any

import yaml

from dpsolve import limits
from dpsolve.errors import InputError
from dpsolve.io.located import SPLIT_NUMBER, WITHOUT_THOUSANDS, Fields, Items, Node, Source, StyledText, Text

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_HARMLESS_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_QUOTE = 'Put the whole value in quotes: "...".'
_TOO_DEEP = f"this is nested too deeply: the limit is {limits.NESTING} levels"
_COMMENT_IN_BRACKETS = re.compile(r"[^#]*[\[{,] *(#)(?! \w\w).*[\]}]")
_BLOCK = re.compile(
    r"(?m)^(?P<head>(?P<margin> *+)\w+: +\|)(?P<rest>[-+]? *(#.*)?)(?P<body>(\n[ \n]*?(?<=\n)(?P=margin) +\S.*)++)"
)
_HINTS = (  # by what the offending line looks like
    (r"^\s*\t", "Indent with spaces: YAML does not allow tabs."),
    (r"[\[{].*\w\[", f"Inside [...] or {{...}}, YAML takes an index for a list. {_QUOTE}"),
    (r"^\s*[\w-]+(:\S| *=| [^:]*$)", "Write each key as 'key: value', with a colon and a space."),
    (r"(: |- |, |\[)[@`%*&!|>]|: - ", f"YAML gives a meaning to a first character such as - @ % * & ! | >. {_QUOTE}"),
    (r"""^[^{]*: .*(: |["'\]] *[^\s,#])""", _QUOTE),
)


def parse(source: Source) -> Node:
    """The one document in a YAML file."""
    collecting = gc.isenabled()
    gc.disable()  # it would go through a large document again and again, and find nothing
    try:
        return _Composer(source).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source) from None
    except yaml.reader.ReaderError as error:
        before = source.text[: source.text.find(chr(error.character))]
        place = source.place(before.count("\n"), len(before.rpartition("\n")[2]))
        raise InputError(f"this is not text: it has the character U+{error.character:04X}", "", place) from None
    finally:
        if collecting:
            gc.enable()


def _tidied(text: str) -> str:
    """Without what copying from a web page brings along: no-break spaces and code fences."""
    text = re.sub(r"(?m)^```\w* *$", "", text.replace("\xa0", " "))
    return _BLOCK.sub(_with_indentation, text) if "|" in text else text


def _with_indentation(block: re.Match[str]) -> str:
    """State a block's indentation where its first line does not show it, as in a table aligned to the right."""
    first, *others = [line.rstrip() for line in block["body"].split("\n") if line.strip()]
    rows = [line for line in others if len(line) == len(first) or not line.lstrip().startswith("#")]  # no comments
    least = min(map(_indentation, rows), default=len(first))
    depth = least - len(block["margin"])
    if least >= _indentation(first) or depth > 9:  # YAML has one digit for it
        return block[0]
    return f"{block['head']}{depth}{block['rest']}{block['body']}"


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _syntax_error(error: yaml.MarkedYAMLError, source: Source) -> InputError:
    mark: Any = error.problem_mark
    context = error.context or ""
    if "nesting" in str(error.problem):  # the scanner reads ahead, and has a limit of its own
        return InputError(_TOO_DEEP, "", source.place(mark.line, mark.column))
    for line in range(max(0, mark.line - 100), mark.line + 1) if "flow" in context else ():
        if cut := _COMMENT_IN_BRACKETS.match(source.line(line)[:2000]):
            place = source.place(line, cut.start(1))
            return InputError(
                "# starts a comment here, which hides the closing bracket", 'Write it in quotes: "#".', place
            )
    hint = "Check the indentation: the keys of one block start in the same column."
    if "flow" in context or "quoted" in context:
        hint = f"Check that what opens on line {error.context_mark.line + 1} is closed, and the commas."  # type: ignore[union-attr]
    if error.context_mark and ("simple key" in context or not source.line(mark.line).strip()):
        mark = error.context_mark
    text = source.line(mark.line)[max(0, mark.column - 200) : mark.column + 200]
    hint = next((hint for pattern, hint in _HINTS if re.search(pattern, text)), hint)
    return InputError(f"this is not valid YAML: {error.problem}", hint, source.place(mark.line, mark.column))


class _Composer:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.next_event = _Parser(_tidied(source.text)).get_event
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # the value, and its size and depth once expanded
        self.size = self.aliased = self.deepest = 0

    def document(self) -> Node:
        self.next_event()
        if isinstance(self.next_event(), yaml.StreamEndEvent):
            raise InputError("the file is empty", "", self.source.place(0))
        root = self.node(self.next_event(), 0, False)
        self.next_event()
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                raise self.error(event, "a second document starts here", "Keep one in each file, without '---'.")
        return root

    def node(self, event: Any, depth: int, in_brackets: bool) -> Node:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event, depth)
        if event.tag is not None and event.tag not in _HARMLESS_TAGS:
            raise self.error(event, "YAML reads ! as the start of a tag, and tags are not allowed", _QUOTE)
        if event.anchor is not None:
            return self.anchored(event, depth, in_brackets)
        self.size += 1
        mark = event.start_mark
        if kind is not yaml.ScalarEvent:
            self.reach(depth + 1, event)
            fill = self.items if kind is yaml.SequenceStartEvent else self.fields
            return fill(depth + 1, event.flow_style).at(self.source, mark.line, mark.column)
        if event.style:
            styled = StyledText(event.value).at(self.source, mark.line, mark.column + (event.style in "'\""))
            styled.style = event.style
            return styled
        text = Text(event.value).at(self.source, mark.line, mark.column)
        if in_brackets and "(" in text and text.count("(") > text.count(")"):
            raise text.error(f"inside [...] or {{...}}, YAML ends {text.shown} at the comma", _QUOTE)
        return text

    def items(self, depth: int, in_brackets: bool) -> Items:
        items = Items()
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.append(self.node(event, depth, in_brackets))
        return items

    def fields(self, depth: int, in_brackets: bool) -> Fields:
        fields = Fields()
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self.node(event, depth, in_brackets)
            if not isinstance(key, Text):
                key = _joined(key)
            if in_brackets and re.fullmatch(r"0\d\d(\.\d+)?", key) and _ends_split_number(key):
                raise key.error(f"the comma before {key.shown} splits a number in two", WITHOUT_THOUSANDS)
            if key in fields:
                first = fields.key(key).line + 1
                raise key.error(f"{key.shown} is repeated: it is also on line {first}", "Keep one of the two.")
            fields[key] = self.node(self.next_event(), depth, in_brackets)
        return _merged(fields) if "<<" in fields and not fields.key("<<").style else fields

    def anchored(self, event: Any, depth: int, in_brackets: bool) -> Node:
        name, event.anchor = event.anchor, None
        size, deepest, self.deepest = self.size, self.deepest, depth
        node = self.node(event, depth, in_brackets)
        self.anchors[name] = node, self.size - size, self.deepest - depth
        self.deepest = max(deepest, self.deepest)
        return node

    def alias(self, event: Any, depth: int) -> Node:
        if event.anchor not in self.anchors:
            raise self.error(event, f"the alias *{event.anchor} names nothing that is complete above it", _QUOTE)
        node, size, height = self.anchors[event.anchor]
        self.reach(depth + height, event)
        self.size += size
        self.aliased += size
        if self.aliased > limits.ALIASED_VALUES:
            cause = f"aliases expand to more than {limits.ALIASED_VALUES:,} values, which is the limit"
            raise self.error(event, cause, "Use an expression, or a table in a file.")
        return node

    def reach(self, depth: int, event: Any) -> None:
        if depth > self.deepest:
            self.deepest = depth
            if depth > limits.NESTING:
                raise self.error(event, _TOO_DEEP)

    def error(self, event: Any, cause: str, hint: str = "") -> InputError:
        return InputError(cause, hint, self.source.place(event.start_mark.line, event.start_mark.column))


def _ends_split_number(key: Text) -> bool:
    """Whether the key is the `000` of `{cost: 1,000}`."""
    before, after = key.source.line(key.line)[: key.column + 3], key.source.line(key.line)[key.column + len(key) :]
    return not after.startswith(":") and any(found.end() == len(before) for found in SPLIT_NUMBER.finditer(before))


def _joined(key: Items | Fields) -> Text:
    """The key [0, 1], which names a grid cell, as the text '0, 1'."""
    if isinstance(key, Fields) or not all(isinstance(item, Text) for item in key):
        raise key.error("a key is a name, a number or a flat list such as [0, 1]")
    return Text(", ".join(map(str, key))).beside(key)


def _merged(fields: Fields) -> Fields:
    """Apply YAML's merge key, `<<: *defaults`."""
    given = fields.pop(Text("<<"))
    merged = Fields()
    for defaults in given if isinstance(given, Items) else [given]:
        if not isinstance(defaults, Fields):
            raise defaults.error("<< merges mappings, and this is not one")
        merged.update({key: value for key, value in defaults.items() if key not in merged})
    merged.update(fields)
    return merged
