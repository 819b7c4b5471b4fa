"""Makes a function of each command from the flags that it declares."""

import json
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import Any, SupportsFloat, SupportsInt, TypeAlias

from . import _core

Count: TypeAlias = str | SupportsInt
Value: TypeAlias = str | SupportsFloat | os.PathLike[str]
Values: TypeAlias = Value | Iterable[Value]
Settings: TypeAlias = Mapping[str, Any] | Iterable[str]


def to_plain(value: object) -> object:
    """What JSON can hold of a path, of NumPy's and pandas' values, or of any collection."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a {type(value).__name__} is no text, number, path or list")


@dataclass(frozen=True)
class Flag:
    name: str
    value: str
    help: str
    required: bool
    repeatable: bool

    @property
    def positional(self) -> bool:
        return not self.name.startswith("-")

    @property
    def key(self) -> str:
        return self.name.lstrip("-").lower().replace("-", "_")

    @property
    def keyword(self) -> str:
        return f"{self.key}_" if iskeyword(self.key) else self.key

    @property
    def annotation(self) -> str:
        if self.name == "--set":
            return "Settings"
        if self.repeatable or self.value == "LIST":
            return "Values"
        return {"": "bool", "N": "Count"}.get(self.value, "Value")

    def parameter(self) -> Parameter:
        if self.positional and self.repeatable:
            return Parameter(self.keyword, Parameter.VAR_POSITIONAL, annotation=self.annotation)
        kind = Parameter.POSITIONAL_OR_KEYWORD if self.positional else Parameter.KEYWORD_ONLY
        if self.required:
            return Parameter(self.keyword, kind, annotation=self.annotation)
        return Parameter(self.keyword, kind, default=None, annotation=f"{self.annotation} | None")


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    flags: list[Flag]
    formats: list[str]

    @property
    def function_name(self) -> str:
        return "import_fabric" if self.name == "import" else self.name.replace("-", "_")

    def parameters(self) -> list[Parameter]:
        return sorted((flag.parameter() for flag in self.flags), key=lambda it: it.kind)

    def docstring(self) -> str:
        others = ", ".join(name for name in self.formats if name != "json")
        arguments = [f"{flag.keyword}: {flag.help}." for flag in self.flags]
        arguments.append(f"format: json (default), or for text in place of a dict: {others}.")
        listed = "\n".join(
            textwrap.fill(line, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
            for line in arguments
        )
        return (
            f"{self.summary}.\n\nArgs:\n{listed}\n\n"
            f"Returns:\n    The JSON of `fabricast {self.name}`, with its `warnings`.\n\n"
            "Raises:\n    InputError: The input is wrong.\n"
            "    DoesNotFit: The workload does not fit in GPU memory.\n"
        )

    def keys(self, values: tuple[object, ...], keywords: dict[str, object]) -> dict[str, object]:
        """One table of all the arguments. The program checks them, so its messages apply."""
        keys = {name.removesuffix("_"): value for name, value in keywords.items()}
        left = list(values)
        for flag in (flag for flag in self.flags if flag.positional):
            if left and flag.key in keys:
                raise _core.InputError(f"{flag.keyword} is given twice; keep one")
            if left:
                count = len(left) if flag.repeatable else 1
                keys[flag.key] = left[0] if count == 1 else left[:count]
                del left[:count]
        if left:
            raise _core.InputError(f"did not expect {left[0]!r}; give it with its keyword")
        return keys

    def function(self) -> Callable[..., Any]:
        def call(*values: object, **keywords: object) -> Any:
            keys = self.keys(values, keywords)
            try:
                request = json.dumps(keys, default=to_plain, allow_nan=False)
            except (TypeError, ValueError) as error:
                raise _core.InputError(f"cannot read an argument: {error}") from None
            format_, output = _core.run(self.name, request)
            return json.loads(output) if format_ == "json" else output

        format_ = Parameter("format", Parameter.KEYWORD_ONLY, default="json", annotation="str")
        call.__dict__["__signature__"] = Signature([*self.parameters(), format_])
        call.__name__ = call.__qualname__ = self.function_name
        call.__module__ = "fabricast"
        call.__doc__ = self.docstring()
        return call


def declared() -> list[Command]:
    return [
        Command(**{**command, "flags": [Flag(**flag) for flag in command["flags"]]})
        for command in json.loads(_core.declarations())
    ]
