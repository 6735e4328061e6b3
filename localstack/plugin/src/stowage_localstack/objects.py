"""Where S3's objects are kept, and how they are read."""

import resource
import tempfile

from localstack.services.s3 import provider
from localstack.services.s3.storage import ephemeral


def install() -> None:
    # LocalStack's choice is one folder in /tmp, which may be small, or another user's.
    provider.DEFAULT_S3_TMP_DIR = f"{tempfile.gettempdir()}/s3"
    # Each piece of a reply is handed from one thread to another. At 64 KiB, that is most of a download's time.
    ephemeral.S3_CHUNK_SIZE = 1 << 20
    # Each large object or part is a file that stays open, and the usual soft limit is 1,024.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
