"""The base of every model that people write as YAML."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


def nearest(word: str, choices: Any) -> str:
    return get_close_matches(word, list(choices), n=1, cutoff=0)[0]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, keys: Any) -> Any:
        for key in keys if isinstance(keys, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; did you mean '{nearest(key.lower(), cls.model_fields)}'?")
        return keys
