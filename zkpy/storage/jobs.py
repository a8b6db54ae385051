"""Carrying out the disk work that Zab asks for."""

from zkpy.storage.errors import DiskFullError
from zkpy.storage.store import Storage
from zkpy.zab import jobs


def run_job(storage: Storage, job: jobs.Job) -> object:
    """Returns the job's result, or `NO_SPACE`. Whatever it raises must stop the server."""
    try:
        match job:
            case jobs.Append():
                storage.append(job.batches, job.committed)
            case jobs.Seal():
                storage.seal(job.committed)
            case jobs.Truncate():
                storage.truncate(job.zxid)
            case jobs.SavePromise():
                storage.save_promise(job.promise)
            case jobs.Install():
                storage.install(job.zxid)
            case jobs.RegainSpace():
                storage.regain_space()
            case jobs.BeginSnapshot():
                storage.begin_snapshot(job.zxid)
            case jobs.WriteChunk():
                storage.write_chunk(job.chunk)
            case jobs.FinishSnapshot():
                storage.finish_snapshot(job.received)
            case jobs.AbortSnapshot():
                storage.abort_snapshot()
            case jobs.ReadLog():
                return storage.read_log(job.after_zxid, job.max_bytes)
            case jobs.Purge():
                storage.purge(job.now_ms)
    except DiskFullError:
        if isinstance(job, jobs.Install):
            raise  # The state in memory is the snapshot's already, and the disk's is not.
        return jobs.NO_SPACE
    return None
