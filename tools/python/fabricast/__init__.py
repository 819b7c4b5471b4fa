"""Predicts collective times, tokens/s and cost for GPU fabrics.

Each command of the program is a function. Its flags are keyword arguments, and it returns the
command's JSON as a dict:

    fabricast.predict(fabric="single-hop-320", model="qwen3-32b", input=3500, output=500,
                      concurrency=[1, 64], set={"pcie.p2p": False})["results"]
"""

from . import _commands, _core
from ._core import DoesNotFit, InputError

__version__ = _core.version
__all__ = ["DoesNotFit", "InputError"]

for _command in _commands.declared():
    globals()[_command.function_name] = _command.function()
    # A star import must not hide Python's own list.
    if _command.function_name != "list":
        __all__ += [_command.function_name]
