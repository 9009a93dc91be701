import pytest

from dpsolve import limits

V2 = {
    "proc/self/cgroup": "0::/job/step\n",
    "sys/fs/cgroup/job/memory.max": "5",
    "sys/fs/cgroup/job/step/memory.max": "max",
}
V1 = {"proc/self/cgroup": "3:cpu:/a\n2:memory:/job\n", "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "5\n"}


@pytest.mark.parametrize("files", [V2, V1, {"sys/fs/cgroup/memory.max": "5"}])
def test_the_limit_of_a_batch_job_or_container_is_found(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert limits._cgroup_limits(tmp_path) == [5]
