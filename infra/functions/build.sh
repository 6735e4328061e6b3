#!/usr/bin/env bash
# Puts one function's executable in a folder, as `bootstrap`.
set -euo pipefail
name=$(tr '[:upper:]' '[:lower:]' <<<"$1")
lambda_glibc=2.34
target=${CARGO_TARGET_DIR:-target}

# The whole workspace each time: building one package would give the AWS SDK other features, and compile it again.
if command -v cargo-zigbuild >/dev/null; then
    cargo zigbuild --release --locked --workspace --bins --target "x86_64-unknown-linux-gnu.$lambda_glibc"
    binary=$target/x86_64-unknown-linux-gnu/release/$name
else
    cargo build --release --locked --workspace --bins
    binary=$target/release/$name
fi

newest=$(readelf --version-info "$binary" | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | cat - <(echo $lambda_glibc) | sort -V | tail -1)
if [[ $newest != "$lambda_glibc" || $(readelf --file-header "$binary") != *X86-64* ]]; then
    echo "error: Lambda is x86_64 with glibc $lambda_glibc, and cannot run $binary as this machine builds it." >&2
    echo "Run 'pip install cargo-zigbuild' and 'rustup target add x86_64-unknown-linux-gnu', and build again." >&2
    exit 1
fi
install -m 755 "$binary" "$2/bootstrap"
