"""OTLP over gRPC."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from collector.common.http.body import SMALL_BYTES
from collector.common.http.errors import RETRY_SECONDS, Refusal, refusal_for
from collector.common.http.server import Address, Tls, listen
from collector.otlp import codec
from collector.receiver import heap
from collector.receiver.grpc_calls import PendingCalls, ReadingTurns
from collector.receiver.receiver import ExportFunction, export_response
from collector.store.inbox import WAIT_SECONDS

_SERVICES: Mapping[str, codec.OtlpSignal | None] = {
    "trace.v1.TraceService": "traces",
    "logs.v1.LogsService": "logs",
    "metrics.v1.MetricsService": None,
}
_THREADS, _MOST_WAITING = 160, 128
_MOST_READING, _TURN_SECONDS = 4, 1
_GRACE_SECONDS = 5


def _trailers(answer: Refusal) -> tuple[tuple[str, bytes], ...]:
    retry = RetryInfo(retry_delay=Duration(seconds=RETRY_SECONDS))
    status = Status(code=answer.grpc.value[0], message=answer.message)
    status.details.add().Pack(retry)
    # The Python exporter reads only the second.
    return (
        ("grpc-status-details-bin", status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
    )


@contextmanager
def serve_grpc(
    export: ExportFunction,
    address: Address,
    limit_bytes: int,
    *,
    tls: Tls | None = None,
    admit: Callable[[Mapping[str, str]], None] | None = None,
    refused: Callable[[Refusal], None] | None = None,
) -> Iterator[Address]:
    """Serve until the block ends, and yield the address bound. `admit` sees each call's metadata, and may raise."""
    pending, reading = PendingCalls(_MOST_WAITING), ReadingTurns(_MOST_READING, _TURN_SECONDS, WAIT_SECONDS)

    # Read as a stream of one, so that a call is seen, and can be refused, before its message has arrived.
    def handle(signal: codec.OtlpSignal | None, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        try:
            if admit:
                admit({key: value for key, value in context.invocation_metadata() if isinstance(value, str)})
            with ExitStack() as turn:
                with pending.waiting(context):
                    turn.enter_context(reading.take())
                    body = next(messages, None)
                if body is None:
                    raise grpc.RpcError
                if len(body) <= SMALL_BYTES:
                    turn.close()  # so that many can share a commit
                else:
                    heap.keep_buffers_outside()
                return export_response(signal, export(signal, body)).SerializeToString() if signal else b""
        except grpc.RpcError:  # cancelled, or over the size limit, which gRPC has answered itself
            return context.abort(grpc.StatusCode.CANCELLED, "the message did not arrive")
        except Exception as fault:  # noqa: BLE001 - see `refusal_for`
            answer = refusal_for(fault)
        if refused:
            refused(answer)
        if answer.retryable:
            context.set_trailing_metadata(_trailers(answer))
        return context.abort(answer.grpc, answer.message)

    handlers = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{service}",
            {"Export": grpc.stream_unary_rpc_method_handler(partial(handle, signal))},
        )
        for service, signal in _SERVICES.items()
    ]
    options = [
        ("grpc.max_receive_message_length", limit_bytes),
        ("grpc.so_reuseport", 0),  # or a second server would share a busy port silently
        ("grpc.http2.bdp_probe", 0),  # or gRPC would take in messages before they are read
    ]
    listen(address, "--grpc-port").close()  # gRPC's own error does not say why it could not bind
    heap.share_one_heap()
    with ThreadPoolExecutor(_THREADS, "grpc") as threads:
        server = grpc.server(threads, handlers, options=options)
        if tls:
            credentials = grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.certificate.read_bytes())])
            port = server.add_secure_port(str(address), credentials)
        else:
            port = server.add_insecure_port(str(address))
        server.start()
        try:
            yield Address(address.host, port)
        finally:
            server.stop(_GRACE_SECONDS).wait()
