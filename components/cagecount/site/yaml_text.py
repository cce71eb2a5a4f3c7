"""YAML as people type it: values stay text, and what YAML would misread is refused with its line."""

import re
from typing import Any, NoReturn

import yaml

MAX_VALUES = 200_000  # with aliases written out
NULLS = ("~", "null", "Null", "NULL")
BACKSLASH = "between double quotes, a backslash begins a special character. Use single quotes, or /"
LOOKALIKES = {
    "\t": "a tab. Use spaces",
    "[\xa0\u3000]": "a no-break or full-width space. Use plain spaces",
    "[：，]": "a full-width colon or comma. Use a plain one, with a space after it",
    r"^[\s-]*\w+:[^\s/]": "no space after its colon. Add one",
}


def _refuse(problem: str, mark: Any) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class TextLoader(yaml.BaseLoader):
    """Leaves values as text for pydantic. YAML's own types would read 18:00 as 1080 and `no` as false."""

    values = 0

    def parse_flow_mapping_empty_value(self) -> NoReturn:
        """YAML reads `{depth_m: 0,35}` as a depth of 0 and a key 35."""
        token = self.peek_token()
        _refuse(
            "between { and }, each entry is `key: value`. Write decimals with a point, and quote text that has a comma",
            token and token.start_mark,
        )

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        self.constructed_objects.clear()  # so that each use of an alias counts
        self.values += 1
        if self.values > MAX_VALUES:
            _refuse(f"past the limit of {MAX_VALUES:,} values. Use fewer aliases", node.start_mark)
        if isinstance(node, yaml.ScalarNode):
            if node.style == '"' and re.search("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", node.value):
                _refuse(BACKSLASH, node.start_mark)
            if not node.style and node.value.startswith(tuple("“”„‘’")):
                _refuse("these quotes are curly. Use straight ones", node.start_mark)
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Without the keys that are left empty."""
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, value in node.value:
            if key.value in seen:
                _refuse(f"'{key.value}' stands twice", key.start_mark)
            seen.add(key.value)
            if value.value == "" or (value.value in NULLS and not value.style):
                del mapping[key.value]
        return mapping


def explain(error: yaml.MarkedYAMLError, text: str) -> str:
    """The line and the cause. A wrong character often trips the parser only on the line after it."""
    line, lines = error.problem_mark.line if error.problem_mark else 0, text.splitlines()
    if "escape" in str(error.problem) or "escape" in str(error.context):
        return f"line {line + 1}: {BACKSLASH}"
    begun = error.context_mark.line if error.context_mark and "simple key" in str(error.context) else max(line - 1, 0)
    for number, typed in enumerate(lines[begun : line + 1], begun + 1):
        for pattern, cause in LOOKALIKES.items():
            if re.search(pattern, typed.partition("#")[0]):
                return f"line {number} has {cause}"
    return f"line {line + 1}: {error.problem}"
