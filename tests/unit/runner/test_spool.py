"""A log keeps its start and its end, within its limit."""

import re

import pytest

from codabench_operator.runner.spool import Spool, is_log, seal

LIMIT = 800
NOTICE = re.compile(rb"\n\[\.\.\. this log was too long: (\d+) bytes were cut here \.\.\.\]\n")


def spooled(path, size, step):
    data = bytes(number % 251 for number in range(size))
    spool = Spool(path, LIMIT)
    for start in range(0, size, step):
        spool.write(data[start : start + step])
    return spool, data


@pytest.mark.parametrize("step", [7, 10_000])
@pytest.mark.parametrize("size", [0, 600, 601, LIMIT])
def test_a_log_within_the_limit_is_whole(tmp_path, size, step):
    spool, data = spooled(tmp_path / "log", size, step)
    spool.close()
    assert (tmp_path / "log").read_bytes() == data


@pytest.mark.parametrize("step", [7, 10_000])
@pytest.mark.parametrize("size", [LIMIT + 1, 5000, 5050])
def test_a_longer_log_says_how_much_was_cut(tmp_path, size, step):
    spool, data = spooled(tmp_path / "log", size, step)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= LIMIT
    spool.close()
    start, cut, end = NOTICE.split((tmp_path / "log").read_bytes())
    assert (start, end) == (data[:600], data[600 + int(cut) :])
    assert len(end) >= LIMIT // 8
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def test_the_log_of_a_runner_that_died_is_sealed_once(tmp_path):
    log = tmp_path / "log"
    _, data = spooled(log, 5050, 7)
    assert list(filter(is_log, tmp_path.iterdir())) == [log]
    shipped = log.read_bytes()
    seal(log)
    sealed = log.read_bytes()
    assert sealed.startswith(shipped)
    assert sealed.endswith(data[-150:])
    seal(log)
    assert log.read_bytes() == sealed
