"""The one executor: jobs run in isolated workers, on this machine or on a Ray cluster."""

from clawback.batch.executor import run_jobs
from clawback.batch.job import Job, LostError, NotRunError, Outcome
from clawback.batch.options import BatchOptions, Shard

__all__ = ["BatchOptions", "Job", "LostError", "NotRunError", "Outcome", "Shard", "run_jobs"]
