import pytest

from reasoning_memory import Settings, SettingsError
from reasoning_memory.settings import config_file


def write_config(text, encoding="utf-8"):
    config_file().parent.mkdir(parents=True)
    config_file().write_bytes(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_flag_beats_the_environment_which_beats_the_file(monkeypatch, encoding):
    write_config('project = "file"\r\nHALF_LIFE_DAYS = 7\r\ntelemetry = true\r\n', encoding)
    settings = Settings.load()
    assert (settings.project, settings.half_life_days, settings.telemetry) == ("file", 7, True)
    monkeypatch.setenv("REASONING_MEMORY_PROJECT", "environment")
    assert Settings.load(project=None).project == "environment"
    assert Settings.load(project="flag").project == "flag"


def test_the_store_is_under_the_home_folder_by_default(monkeypatch, scratch_home):
    monkeypatch.setenv("REASONING_MEMORY_DB", "")
    assert Settings.load().db.startswith(str(scratch_home))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SESSION_TTL_HOURS", "soon"),
        ("HALF_LIFE_DAYS", "-1"),
        ("HALF_LIFE_DAYS", "nan"),
        ("AUTO_RECALL_LIMIT", "2.5"),
        ("TELEMETRY", "maybe"),
    ],
)
def test_a_bad_value_names_its_variable_and_what_would_do(monkeypatch, name, value):
    monkeypatch.setenv(f"REASONING_MEMORY_{name}", value)
    with pytest.raises(SettingsError, match=f"REASONING_MEMORY_{name} is '{value}'. Set it to"):
        Settings.load()


@pytest.mark.parametrize(
    ("text", "mend"), [("modle = 'small'", "Did you mean model"), ("db = ", "TOML")]
)
def test_a_bad_file_says_what_is_wrong(text, mend):
    write_config(text)
    with pytest.raises(SettingsError, match=mend):
        Settings.load()
