"""The user's lines behind an equation, an exception or the running code."""

import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from itertools import islice
from types import CodeType, FrameType
from typing import Any

import jax
import jaxlib

from .protocol import Place

JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
_JAX_KERNELS = os.path.join(JAX_FOLDER, "experimental", "pallas", "ops", "")
_JAXLIB_FOLDER = os.path.dirname(jaxlib.__file__) + os.sep
_NOT_THE_USERS = (JAX_FOLDER, _JAXLIB_FOLDER, os.path.dirname(__file__) + os.sep, "<")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_MLIR_PLACE = re.compile(r'"([^"\n]+)":(\d+):(\d+)(?: to (\d*):(\d+))?')
_MLIR_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


def is_users(file: str) -> bool:
    if file.startswith(_STANDARD_LIBRARY) and "-packages" not in file:
        return False
    return file.startswith(_JAX_KERNELS) or not file.startswith(_NOT_THE_USERS)


def of_source_info(source_info: Any) -> list[Place]:
    stack = source_info.traceback
    return _places(zip(*stack.raw_frames(), strict=True)) if stack else []


def of_exception(error: BaseException) -> list[Place]:
    steps, link = [], error.__traceback__
    while link:
        steps.append((link.tb_frame.f_code, link.tb_lasti))
        link = link.tb_next
    return _places(reversed(steps))


def of_message(message: str) -> list[Place]:
    """The locations that libtpu and MLIR print."""
    places = [
        Place(_unescaped(file), int(line), int(column), int(end_line or line), int(end))
        if end
        else Place(_unescaped(file), int(line))
        for file, line, column, end_line, end in _MLIR_PLACE.findall(message)
    ]
    return [place for place in places if is_users(place.file)]


def of_caller() -> Place | None:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    frame = next((frame for frame in frames if is_users(frame.f_code.co_filename)), None)
    return _place(frame.f_code, frame.f_lasti) if frame else None


def frames_of(error: BaseException) -> list[FrameType]:
    """Innermost first."""
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]


def _places(steps: Iterable[tuple[CodeType, int]]) -> list[Place]:
    return [_place(code, offset) for code, offset in steps if is_users(code.co_filename)]


def _place(code: CodeType, offset: int) -> Place:
    line, end_line, column, end = next(islice(code.co_positions(), max(offset, 0) // 2, None))
    return Place(code.co_filename, line or code.co_firstlineno, column, end_line, end)


def _unescaped(name: str) -> str:
    """MLIR writes each byte beyond ASCII in hex."""
    data = _MLIR_ESCAPE.sub(
        lambda code: b"\\" if code[1] == b"\\" else bytes.fromhex(code[1].decode()), name.encode()
    )
    return os.fsdecode(data)
