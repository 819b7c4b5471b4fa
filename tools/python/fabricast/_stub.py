"""The build runs this to write the functions out in __init__.pyi, for type checkers and editors."""

import textwrap
from inspect import Parameter, Signature
from pathlib import Path

from ._commands import Command, declared

HEAD = """from typing import Any, Literal, overload

from ._commands import Count, Settings, Value, Values
from ._core import DoesNotFit as DoesNotFit
from ._core import InputError as InputError

__version__: str
"""


def overloads(command: Command) -> str:
    """One that returns a dict, and one for the formats that are text."""
    text_formats = [name for name in command.formats if name != "json"]
    docstring = textwrap.indent(f'r"""{command.docstring()}"""', " " * 4)
    written = ""
    for formats, default, returned in (
        (["json"], "json", "dict[str, Any]"),
        (text_formats, Parameter.empty, "str"),
    ):
        format_ = Parameter(
            "format", Parameter.KEYWORD_ONLY, default=default, annotation=f"Literal{formats}"
        )
        signature = Signature([*command.parameters(), format_], return_annotation=returned)
        written += f"\n@overload\ndef {command.function_name}{signature}:\n{docstring}\n"
    return written


if __name__ == "__main__":
    stub = HEAD + "".join(map(overloads, declared()))
    Path(__file__).with_name("__init__.pyi").write_text(stub, encoding="utf-8")
