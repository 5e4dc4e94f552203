import pytest

from mixtura.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it as a table."""

    def save_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return save_and_read
