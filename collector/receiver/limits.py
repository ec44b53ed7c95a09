"""What a request will cost the worker, which keeps each record with a copy of its resource and scope."""

from collections.abc import Iterator

from collector.otlp.codec import ExportRequest
from collector.otlp.records import by_resource
from schemas.errors import TooLargeError

MAX_REPEATED_MIB = 256

_BYTES_A_RECORD = 1000  # in memory, however small it was on the wire


def estimate_memory(request: ExportRequest) -> int:
    """In bytes, leaving out the records' own. Raises TooLargeError if one request is more than the worker can take."""
    records = repeated = 0
    for count, shared_bytes in _scopes(request):
        records += count or 1
        repeated += (count or 1) * shared_bytes
        if repeated > MAX_REPEATED_MIB << 20:
            raise TooLargeError(
                f"the resource and scope, counted once for each record, are over the limit of {MAX_REPEATED_MIB} MiB; "
                "send smaller batches or fewer resource attributes"
            )
    return repeated + records * _BYTES_A_RECORD


def _scopes(request: ExportRequest) -> Iterator[tuple[int, int]]:
    """How many records each scope has, and the size of what they share. A resource with none counts as one."""
    for resource, scopes in by_resource(request):
        size, empty = resource.ByteSize(), True
        for scope, records in scopes:
            empty = False
            yield len(records), size + scope.ByteSize()
        if empty:
            yield 0, size
