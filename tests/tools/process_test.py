"""To a launcher and to itself, a program is the same process under `venturi run` as without.

Argument: the command.
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import unittest

RUN = [sys.argv.pop(1), "run"]

COUNTER = """
import os, signal, sys
counted, last = int(sys.argv[1]), signal.SIGRTMAX
signal.pthread_sigmask(signal.SIG_BLOCK, [counted, last])
print(os.getpid(), flush=True)
while signal.sigwait([counted, last]) == counted:
    print("got it", flush=True)
"""


def start(*words, **options):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [*RUN, *words], stdout=pipe, stderr=pipe, text=True, start_new_session=True, **options
    )


class Process(unittest.TestCase):
    def test_a_signal_arrives_once(self):
        for number in (signal.SIGTERM, signal.SIGALRM, signal.SIGWINCH, signal.SIGRTMIN):
            for send in (os.kill, os.killpg):
                with self.subTest(number=number, send=send.__name__):
                    program = start(sys.executable, "-S", "-c", COUNTER, str(int(number)))
                    self.addCleanup(program.kill)
                    self.assertEqual(int(program.stdout.readline()), program.pid)
                    send(program.pid, number)
                    self.assertEqual(program.stdout.readline(), "got it\n")
                    program.send_signal(signal.SIGRTMAX)
                    self.assertEqual(program.stdout.read(), "")
                    self.assertIn("saw no call", program.communicate()[1])
                    self.assertEqual(program.returncode, 0)

    def test_the_launcher_sees_it_stop_and_die_and_gets_the_summary(self):
        program = start("sh", "-c", "kill -STOP $$; echo went on; exec sleep 60")
        self.addCleanup(program.kill)
        self.assertTrue(os.WIFSTOPPED(os.waitpid(program.pid, os.WUNTRACED)[1]))
        program.send_signal(signal.SIGCONT)
        self.assertEqual(program.stdout.readline(), "went on\n")
        os.killpg(program.pid, signal.SIGKILL)
        self.assertIn("saw no call", program.communicate()[1])
        self.assertEqual(program.returncode, -signal.SIGKILL)

    def test_it_inherits_what_it_would_without(self):
        def prepare():
            for number in (signal.SIGCHLD, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        status = ["grep", "-E", "^(PPid|SigIgn|SigBlk|SigPnd)", "/proc/self/status"]
        for words in (status, ["ls", "/proc/self/fd"]):
            alone = subprocess.check_output(words, preexec_fn=prepare, text=True)
            self.assertEqual(start(*words, preexec_fn=prepare).communicate()[0], alone)

    def test_it_has_no_child_to_wait_for(self):
        of_any_kind = 0x40000000  # __WALL, by which strace waits until it has none.
        wait = f"import os; os.waitpid(-1, os.WNOHANG | {of_any_kind})"
        program = start(sys.executable, "-S", "-c", wait)
        self.assertIn("No child processes", program.communicate()[1])

    def test_its_output_ends_when_it_closes_it(self):
        program = start("sh", "-c", "exec >&-; read -r line", stdin=subprocess.PIPE)
        self.assertEqual(program.stdout.read(), "")
        program.communicate("a line\n")
        self.assertEqual(program.returncode, 0)

    def test_the_summary_comes_before_an_orderly_end(self):
        with tempfile.TemporaryFile() as log:
            subprocess.run([*RUN, "true"], stderr=log, check=True)
            self.assertIn(b"saw no call", os.pread(log.fileno(), 1000, 0))

    def test_it_runs_under_a_limit_on_file_size(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

        output, errors = start("echo", "it ran", preexec_fn=limit).communicate()
        self.assertEqual(output, "it ran\n")
        self.assertRegex(errors, "there will be no summary: .*ulimit -f")
        with tempfile.TemporaryFile() as log:
            subprocess.run([*RUN, "true"], stderr=log, preexec_fn=limit, check=True)


signal.alarm(120)
unittest.main()
