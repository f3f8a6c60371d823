import pytest

from thinvoice_server.files import written_whole


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "file"
    with written_whole(path) as file:
        file.write(b"old")
        assert not path.exists()
    with pytest.raises(OSError, match="full"), written_whole(path) as file:
        file.write(b"new")
        raise OSError("the disk is full")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
