"""Reads the YAML that people write: recipes, suites, intents and prompts."""

from pathlib import Path
from typing import Any

import yaml

from mmintent.errors import UserError

MAX_BYTES = 5_000_000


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


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a YAML file.")
    try:
        content = yaml.load(path.read_bytes(), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} should hold `key: value` lines, and holds none.")
    return content
