"""Checks arguments against a request model, and words each fault for whoever must mend it."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from reasoning_memory.core.contract.fields import Request
from reasoning_memory.core.privacy.secrets import scrub
from reasoning_memory.errors import InvalidInput

R = TypeVar("R", bound=Request)

_FAULTS_SHOWN = 4
_ADVICE = {
    "missing": "is missing. Send it",
    "string_too_long": "is over the limit of {max_length:,} characters. Shorten or split it",
    "too_long": "is over the limit of {max_length} items. Send fewer",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "string_type": "must be text",
    "string_unicode": "is not valid Unicode. Send it as UTF-8",
    "list_type": "must be a list",
    "model_type": "must be an object",
    "dict_type": "must be a JSON object",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_parsing": "must be a number from 0 to 1",
    "int_type": "must be a whole number",
}


def validate(model: type[R], arguments: Mapping[str, Any]) -> R:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        faults = [_explain(model, fault) for fault in error.errors()[:_FAULTS_SHOWN]]
        raise InvalidInput(" ".join(faults)) from None


def nearest(name: str, valid: Iterable[str]) -> str:
    return difflib.get_close_matches(name[:100].lower(), list(valid), n=1, cutoff=0)[0]


def _explain(model: type[Request], fault: ErrorDetails) -> str:
    path = fault["loc"]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    where = f"`{scrub(where[1:500])[0][:80]}` " if path else ""
    if fault["type"] == "extra_forbidden":
        if len(path) > 1:
            model = get_args(model.model_fields[str(path[0])].annotation)[0]
        if not (valid := [field.alias or name for name, field in model.model_fields.items()]):
            return f"{where}is not an argument. Send none."
        return (
            f"{where}is not an argument. Did you mean `{nearest(str(path[-1]), valid)}`? "
            f"The arguments are: {', '.join(valid)}."
        )
    if fault["type"] == "value_error":
        return f"{where}{fault['ctx']['error']}."
    if advice := _ADVICE.get(fault["type"]):
        return f"{where}{advice.format(**fault.get('ctx', {}))}."
    return f"{where}is not valid: {fault['msg']}."
