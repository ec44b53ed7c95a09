"""What a calculator answers. Sums need no recording, since they depend on nothing but the call."""

import ast
import operator
from collections.abc import Callable, Sequence
from decimal import Decimal

from collector.common.text import name_parts
from schemas.jsontext import Json

MAX_CHARACTERS = 500

_CALCULATORS = frozenset(["calc", "calculate", "calculator", "compute", "math"])
_OPERATORS: dict[type[ast.AST], Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}


def calculate(tool: str, args: dict[str, Json], known: Sequence[Json]) -> Json:
    """None unless the tool is a plain calculator, and its `known` results are bare numbers."""
    [text] = args.values() if len(args) == 1 else [None]
    is_calculator = bool(parts := set(name_parts(tool)) - {"tool", "expression"}) and parts <= _CALCULATORS
    if not is_calculator or not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        return None
    if any(isinstance(output, dict | list) for output in known):
        return None
    try:
        value = _value(ast.parse(text.strip(), mode="eval").body)
        number = int(value) if value == int(value) else float(value)
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        return None
    if abs(number) >= 2**53:
        return None
    return str(number) if known and isinstance(known[0], str) else number


def _value(node: ast.AST) -> Decimal:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        return Decimal(str(node.value))
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.operand))
    raise ValueError("not arithmetic")
