"""The worker's process. It reads its settings from standard input, and stops when that closes."""

import gc
import os
import pickle
import signal
import sys
import threading

from collector.common.logs import describe_fault, log_to_stderr


def main() -> None:
    # A signal to the whole group must not stop the worker before the receiver has stopped acknowledging.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    log_to_stderr()
    settings = pickle.load(sys.stdin.buffer)
    from collector.store import Store
    from collector.worker.loop import Worker

    stopping = threading.Event()

    def watch_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        stopping.set()

    threading.Thread(target=watch_parent, daemon=True).start()
    # A batch makes many objects and few cycles, so frequent collections would only walk them again and again.
    gc.freeze()
    gc.set_threshold(200_000, 5, 5)
    try:
        with Store(settings) as store:
            Worker(store).run(stopping)
    except Exception as fault:  # noqa: BLE001 - a traceback could quote a conversation
        sys.exit(f"the worker stopped: {describe_fault(fault)}")


if __name__ == "__main__":
    main()
