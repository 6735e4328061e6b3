#!/bin/sh
# Installed as bin/clamd and bin/freshclam. Runs the program of that name on the layer's own loader and libraries,
# since Debian's builds need a newer glibc than Lambda has.
home="${0%/*}/.."
export CURL_CA_BUNDLE="$home/share/ca-certificates.crt" GCONV_PATH="$home/lib/gconv" OPENSSL_CONF=/dev/null
exec "$home/lib/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$home/lib" "$home/libexec/${0##*/}" "$@"
