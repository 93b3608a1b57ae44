"""A job that can kill its worker. It is apart from the tests, so that a worker has little to import."""

import os
import signal


def square(job):
    """The job is a number, and maybe a file with a letter for each worker that it is to kill."""
    number, lives = job
    if lives and (left := lives.read_text()):
        lives.write_text(left[1:])
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2
