from contextlib import closing

import pytest

from reasoning_memory.hooks.listener import HookListener
from tests.harness import Conversation


@pytest.fixture
def served(memory):
    """A store whose hooks are answered from this process, on the test's clock."""
    with closing(HookListener(memory)):
        yield memory


@pytest.fixture
def chat(served):
    return Conversation()
