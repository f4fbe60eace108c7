"""The daemon's settings: a TOML file, overridden by the command line."""

import difflib
import json
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import tomli
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from lsne_edge.errors import InputError

MQTT_URL = r"^mqtts?://([\w-]+(\.[\w-]+)*|\[[0-9a-fA-F:]+\])(:\d+)?/?$"
TOML_TRAPS = "Look there for missing or curly quotes, a backslash or a non-breaking space."


def _locate(path: Path, context: Any) -> Path:
    """Paths in a settings file are relative to that file."""
    return context.context["folder"] / path.expanduser() if context.context else path


File = Annotated[Path, AfterValidator(_locate)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class MqttSettings(_Table):
    url: str | None = Field(default=None, pattern=MQTT_URL)
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None
    prefix: str = Field(default="lsne-edge", pattern=r"^[^#+$/\p{Cc}][^#+\p{Cc}]*$", max_length=200)
    commands: bool = False

    @field_validator("url")
    @classmethod
    def _port_in_range(cls, url: str | None) -> str | None:
        if url and urlsplit(url).port == 0:  # urlsplit itself refuses a port that is too high
            raise ValueError("port 0")
        return url


class Settings(_Table):
    source: str | None = None
    max_fps: float | None = Field(default=None, ge=0.1)
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8765, ge=0, le=65535)
    memory: File | None = None
    model: str | None = None
    weights: File | None = None
    provider: str = "auto"
    precision: str = "auto"
    resolution: int | None = None
    strictness: float = Field(default=0.5, gt=0, lt=1)
    mqtt: MqttSettings = MqttSettings()

    @field_validator("source", mode="before")
    @classmethod
    def _camera_number(cls, source: Any) -> Any:
        return str(source) if type(source) is int else source


def load_settings(file: Path | None, *, mqtt_url: str | None = None, **flags: Any) -> Settings:
    """Read `file`, if any, and put the flags that are not None over it."""
    table = _validate(_read(file), file).model_dump() if file else {"mqtt": {}}
    table |= {name: value for name, value in flags.items() if value is not None}
    if mqtt_url is not None:
        table["mqtt"]["url"] = mqtt_url
    return _validate(table, None)


def _read(file: Path) -> dict[str, Any]:
    try:
        data = file.read_bytes()
        return tomli.loads(data.decode(json.detect_encoding(data)))  # UTF-8 or UTF-16, as Windows saves
    except OSError as error:
        raise InputError(f"Cannot read the settings file {file}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it with the encoding UTF-8.") from error
    except tomli.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}. {TOML_TRAPS}") from error


def _validate(table: dict[str, Any], file: Path | None) -> Settings:
    try:
        return Settings.model_validate(table, context=file and {"folder": file.absolute().parent})
    except ValidationError as error:
        problems = " ".join(_explain(problem) for problem in error.errors())
        raise InputError(f"{file}: {problems}" if file else problems) from None


def _explain(problem: ErrorDetails) -> str:
    """One sentence that never quotes the value, which may be a password."""
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = {key: f"'{key}' above [mqtt]" if "." in name else f"'{key}'" for key in Settings.model_fields}
        known |= {key: f"'{key}' under [mqtt]" for key in MqttSettings.model_fields}
        close = difflib.get_close_matches(str(problem["loc"][-1]).lower(), known, n=1)
        return f"There is no setting {name!r}." + (f" Did you mean {known[close[0]]}?" if close else "")
    if name == "mqtt.url":
        return "The MQTT URL is mqtt[s]://HOST[:PORT]. The credentials are settings of their own."
    if name == "mqtt.prefix":
        return "'mqtt.prefix' must be a topic name such as robots/one, without +, # or control characters."
    return f"Setting {name!r}: {problem['msg']}."
