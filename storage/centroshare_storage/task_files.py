"""A job's task in the file store. It includes its knowledge, which may be deleted meanwhile."""

from centroshare_core.tables import read_table
from centroshare_core.task import Task
from centroshare_core.utils.serialization import read_bundle, write_bundle
from centroshare_storage.files import FileStore
from centroshare_storage.jobs import task_file, upload_file


def store_task(files: FileStore, job_id: str, task: Task, upload_size: int | None) -> int:
    """Returns the bytes stored. With `upload_size`, the uploaded npy file serves as the rows."""
    facts, arrays = task.to_bundle()
    if upload_size is not None:
        del arrays["rows"]
    with files.create(task_file(job_id)) as file:
        write_bundle(file, facts | {"upload_size": upload_size}, arrays)
    return file.size + (upload_size or 0)


def load_task(files: FileStore, job_id: str) -> Task:
    with files.open(task_file(job_id)) as file:
        facts, arrays = read_bundle(file)
    if (upload_size := facts.pop("upload_size")) is not None:
        with files.open(upload_file(job_id), upload_size) as file:
            matrix = read_table(file).matrix
        assert matrix is not None
        arrays["rows"] = matrix
    return Task.from_bundle(facts, arrays)
