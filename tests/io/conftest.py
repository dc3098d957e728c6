import pytest


@pytest.fixture
def write_file(tmp_path):
    """Save text or bytes in a file and return its path."""

    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
