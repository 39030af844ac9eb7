"""Every scenario runs on both stores, unless it looks at the SQLite file."""

import pytest


def pytest_generate_tests(metafunc):
    if "store_file" not in metafunc.fixturenames and metafunc.cls is None:
        metafunc.parametrize(
            "store", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
        )


@pytest.fixture(autouse=True)
def store(request, scratch_home, monkeypatch):
    if getattr(request, "param", None) == "postgres":
        monkeypatch.setenv("REASONING_MEMORY_DB", request.getfixturevalue("postgres"))
