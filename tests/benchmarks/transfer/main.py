"""Runs one of the two transfer benchmarks, and exits with 1 if a target is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

import patch_bytes
import upload_times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="where the tus packages are installed")
    benchmarks = parser.add_subparsers(dest="benchmark", required=True)
    patches = benchmarks.add_parser("patches", help="bytes on the wire, beside rsync -z")
    patches.add_argument("--pair", nargs=2, type=Path, metavar=("OLD", "NEW"), help="measure only these two files")
    uploads = benchmarks.add_parser("uploads", help="time and server CPU, beside tus")
    uploads.add_argument("--rounds", type=int, default=3)
    for benchmark in [patches, uploads]:
        benchmark.add_argument("--mib", type=int, default=1024, help="the files' size; the targets are for 1024")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=arguments.work) as scratch:
        if arguments.benchmark == "patches":
            met = patch_bytes.run(Path(scratch), arguments.mib, arguments.pair)
        else:
            met = upload_times.run(Path(scratch), arguments.mib, arguments.work, arguments.rounds)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
