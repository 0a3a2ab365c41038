"""Runs a command in a process of its own, which can be killed just before a chosen write."""

import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

# Forked from a server that has done the slow imports, so that each start takes a moment.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "mmintent.corpora.preparation",
        "mmintent.features.extraction",
        "mmintent.reporting.writing",
        "mmintent.synthetic.augmentation",
        "mmintent.training.gradient",
        "mmintent.training.suites",
        "openai",
        "transformers.models.bert.modeling_bert",
        "transformers.models.whisper.modeling_whisper",
    ]
)
CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.truncate", "os.chmod", "shutil.rmtree")


class Command:
    def __init__(self, words, kill_at=None, spare_memory=None):
        self._writes = PROCESSES.RawValue("i")
        self._receiving, sending = PROCESSES.Pipe(duplex=False)
        words = [str(word) for word in words]
        arguments = (words, dict(os.environ), self._writes, sending, kill_at, spare_memory)
        self._process = PROCESSES.Process(target=_run, args=arguments)
        self._process.start()
        sending.close()

    def wait(self):
        """Sets `code`, `output`, and how many `writes` it made under the working folder."""
        try:
            self.output = self._receiving.recv()
        except EOFError:
            self.output = ""
        self._process.join()
        self.code, self.writes = self._process.exitcode, self._writes.value
        return self


def _run(words, environment, writes, output, kill_at, spare_memory):
    from click.testing import CliRunner

    from mmintent.cli import main
    from mmintent.training import loop

    os.environ.clear()
    os.environ.update(environment)
    loop.FIRST_CHECKPOINT_SECONDS = loop.CHECKPOINT_RATIO = 0
    if spare_memory:
        used = int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + spare_memory,) * 2)

    def count(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (opens or event in CHANGES) or isinstance(arguments[0], int):
            return
        if Path(os.fsdecode(arguments[0])).absolute().is_relative_to(Path.cwd()):
            writes.value += 1
            if writes.value == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    output.send(result.output)
    sys.exit(result.exit_code)
