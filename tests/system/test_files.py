from concurrent.futures import ThreadPoolExecutor

from donewhen.system import files


def test_threads_can_write_one_file_at_once(tmp_path):
    path = tmp_path / "file"
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: files.write_whole(path, str(number % 10) * 1000), range(400)))
    assert path.read_text() in {digit * 1000 for digit in "0123456789"}
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_keeps_its_mode(tmp_path):
    path = tmp_path / "file"
    path.touch(0o700)
    files.write_whole(path, b"\xff\r\n", new_mode=0o600)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"\xff\r\n", 0o700)


def test_a_link_is_not_followed(tmp_path):
    (tmp_path / "users").write_text("mine")
    (tmp_path / "link").symlink_to("users")
    files.write_whole(tmp_path / "link", "ours", new_mode=0o600)
    assert (tmp_path / "users").read_text() == "mine"
    assert (tmp_path / "link").lstat().st_mode & 0o777 == 0o600
