import signal

import pytest

pytest.register_assert_rewrite("harness", "records")


def pytest_configure(config):
    config.addinivalue_line("markers", "any_driver: `make gpu-test` also runs it on the real one")
    config.addinivalue_line("markers", "alone: it fills the device, so no other may run beside it")
    # `&` and nohup start the tests with these ignored, and every child would inherit that.
    # A handler that does nothing keeps the effect here, and is not passed on.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
