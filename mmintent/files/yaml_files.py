"""Reads the YAML that people write: recipes, suites, intents and prompts."""

from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from mmintent.errors import UserError

MAX_BYTES = 5_000_000
_UNSEEN_CAUSES = {
    b"\t": "The file has tabs: use spaces.",
    "\N{NO-BREAK SPACE}".encode(): "The file has no-break spaces: type plain ones.",
    b"```": "Delete the ``` lines around it.",
}


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, for its dataclass to convert.

    YAML's own typing would read `2e-5` as a string, `007` as 7 and an intent named `no` as False.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value} is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        @cache
        def size(part: yaml.Node) -> int:
            if isinstance(part, yaml.ScalarNode):
                return 1 + len(part.value)
            pairs = isinstance(part, yaml.MappingNode)
            return 1 + sum(map(size, chain.from_iterable(part.value) if pairs else part.value))

        # A few lines of aliases to aliases can stand for gigabytes.
        if size(node) > MAX_BYTES:
            problem = f"its aliases come to over {MAX_BYTES // 10**6} MB"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark)
        return super().construct_document(node)


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a YAML file.")
    data = path.read_bytes()
    try:
        content = yaml.load(data, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hints = (hint for found, hint in _UNSEEN_CAUSES.items() if found in data)
        problem = " ".join([f"{error.problem}.", *hints])
        raise UserError(f"{path}, line {line}: not valid YAML: {problem}") from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply, or an alias holds itself.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} should hold `key: value` lines, and holds none.")
    return content
