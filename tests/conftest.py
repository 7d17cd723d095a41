import pytest

pytest.register_assert_rewrite("harness")


def pytest_configure(config):
    config.addinivalue_line("markers", "any_driver: `make gpu-test` also runs it on the real one")
    config.addinivalue_line("markers", "alone: it fills the device, so no other may run beside it")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
