import re
from pathlib import Path

import pytest

from lsne_edge.daemon.settings import MqttSettings, Settings, load_settings
from lsne_edge.errors import InputError

SHIPPED = Path(__file__).parents[2] / "deploy" / "settings.toml"


@pytest.fixture
def load(tmp_path):
    def read(text, encoding="utf-8", **flags):
        (tmp_path / "settings.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "settings.toml", **flags)

    return read


def test_the_shipped_file_changes_nothing_and_its_examples_are_valid(load):
    assert load_settings(SHIPPED) == Settings()
    text = re.sub(r"(?m)^#(?=\w)", "", SHIPPED.read_text())
    assert load(text).mqtt.username == "robot"
    documented = set(re.findall(r"(?m)^(\w+) =", text))
    assert documented == {*Settings.model_fields, *MqttSettings.model_fields} - {"mqtt", "memory"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_editors(load, encoding):
    settings = load('# café\r\nsource = 0\r\n[mqtt]\r\nprefix = "küche"\r\n', encoding)
    assert (settings.source, settings.mqtt.prefix) == ("0", "küche")


def test_flags_win_and_paths_are_relative_to_the_file(load, tmp_path):
    settings = load(
        'port = 1\nhost = "::1"\n[mqtt]\nca_file = "ca.pem"', port=2, host=None, mqtt_url="mqtts://b"
    )
    assert (settings.port, settings.host, settings.mqtt.url) == (2, "::1", "mqtts://b")
    assert settings.mqtt.ca_file == tmp_path / "ca.pem"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sorce = 1", "no setting 'sorce'. Did you mean 'source'"),
        ("[mqtt]\nport = 1883", "'port' above"),
        ('password = "hunter2"', "'password' under"),
        ('port = "eighty"', "'port'.*integer"),
        ("strictness = nan", "strictness"),
        ('[mqtt]\nurl = "mqtt://me:hunter2@broker"', "credentials"),
        ('[mqtt]\nurl = "mqtt://broker:99999"', "MQTT URL"),
        ('[mqtt]\nprefix = "a/#"', "without"),
        ('[mqtt]\nprefix = "a\tb"', "without"),
        ("source = “0”", "not valid TOML.*line 1"),
    ],
)
def test_mistakes_are_named_and_passwords_are_not(load, text, message):
    with pytest.raises(InputError, match=message) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


def test_other_encodings_are_refused(load):
    with pytest.raises(InputError, match="UTF-8"):
        load("# café", "cp1252")
